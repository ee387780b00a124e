import pytest
import torch

from bcs import BcsError
from bcs.network.serialization import build_network
from bcs.training.initialization import create_model_info
from bcs.training.recipe import list_recipe_names, load_recipe


def test_invalid_choice_lists_the_valid_ones():
    with pytest.raises(BcsError, match="`schedule` must be one of cosine, constant, got 'x'"):
        load_recipe("lesson").with_changes({"schedule": "x"})


def test_ablation_error_names_a_start_that_is_accepted():
    recipe = load_recipe("fine-tune")
    with pytest.raises(BcsError, match="set start=shipped_encoder"):
        recipe.with_changes({"aggc": "false"})
    assert not recipe.with_changes({"aggc": "false", "start": "shipped_encoder"}).network.aggc


@pytest.mark.parametrize("name", list_recipe_names())
def test_every_recipe_builds_its_network(name):
    recipe = load_recipe(name)
    info = create_model_info("", recipe, [])
    with torch.device("meta"):
        network = build_network(info, drop_path_rate=recipe.drop_path_rate)
        assert network(torch.empty(2, 1, recipe.size, recipe.size)).infection.shape[:2] == (2, 1)
