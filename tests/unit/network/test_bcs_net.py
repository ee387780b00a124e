import msgspec
import pytest
import torch
from pytest import approx
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from bcs import BcsError
from bcs.network.bcs_net import BCSNet
from bcs.network.config import PRESETS
from bcs.network.outputs import Unit


def test_paper_preset_has_the_published_size():
    with torch.device("meta"):
        network = BCSNet(PRESETS["paper"]).eval().requires_grad_(False)
        with FlopCounterMode(display=False) as counter:
            outputs = network(torch.zeros(1, 1, 352, 352))
    assert sum(parameter.numel() for parameter in network.parameters()) == approx(44.8e6, rel=0.05)
    assert counter.get_total_flops() / 2 == approx(28e9, rel=0.1)
    sizes = {name: values.shape[-1] for name, values in outputs.get_probabilities().items()}
    attention = {"spatial_attention_2": 44, "spatial_attention_3": 22, "spatial_attention_4": 11}
    assert sizes == {"probability": 44, "boundary": 88, "semantic_guidance": 22, **attention}


def test_disabling_any_unit_changes_the_output():
    torch.manual_seed(0)
    network, image = BCSNet(PRESETS["compact"]), torch.rand(2, 1, 64, 64)
    for block in network.blocks.values():
        nn.init.ones_(block.aggc.global_context.gain)
    baseline = network(image).infection
    for unit in Unit:
        assert not torch.allclose(baseline, network(image, frozenset([unit])).infection), unit


def test_encoder_that_starts_at_stride_4_gets_a_stem():
    with torch.device("meta"):
        network = BCSNet(msgspec.structs.replace(PRESETS["compact"], encoder="convnext_atto"))
        outputs = network(torch.empty(2, 1, 64, 64))
    assert [features.shape[-1] for features in outputs.encoder] == [32, 16, 8, 4, 2]
    assert outputs.infection.shape == (2, 1, 32, 32)


@pytest.mark.parametrize("name", ["nonsense", "hf-hub:timm/resnet18", "vgg11"])
def test_unsupported_encoder_is_rejected_by_name(name):
    with pytest.raises(BcsError, match=name), torch.device("meta"):
        BCSNet(msgspec.structs.replace(PRESETS["compact"], encoder=name))
