import copy
import math

import pytest
import torch
import torch.nn.functional as F

from bcs.rendering.labels import list_panels
from bcs.training import trainer as trainer_module
from bcs.training.batches import Batch, BatchDataset
from bcs.training.checkpoint import load_checkpoint, save_checkpoint
from bcs.training.initialization import create_model_info
from bcs.training.recipe import Recipe, load_recipe
from bcs.training.runs import Run
from bcs.training.status import RunStatus
from tests.support.training import CPU, create_tiny_recipe, create_trainer, load_slices

BASELINE_MISSING_MAPS = {"boundary", "spatial_attention", "semantic_guidance"}


def create_random_batch():
    return Batch(*torch.rand(5, 2, 1, 64, 64))


@pytest.mark.slow
@pytest.mark.parametrize("name, step_count", [("shipped", 40), ("paper", 25)])
def test_preset_overfits_one_batch(name, step_count, phantom_dataset_directory):
    changes = {"size": 64, "batch": 2, "augment": False, "clear_share": 0, "crop_to_lungs": True}
    recipe = load_recipe(name).with_changes({**changes, "schedule": "constant"})
    batch = BatchDataset(load_slices(phantom_dataset_directory), recipe)[0].to_device(CPU)
    torch.manual_seed(0)
    trainer = create_trainer(recipe)
    losses = [trainer.step(batch, 0).item() for _ in range(step_count)]
    logits = trainer.network(batch.image).infection
    predicted = F.interpolate(logits, batch.image.shape[-2:], mode="bilinear") > 0
    reference = batch.infection > 0.5
    assert losses[-1] < 0.8 * losses[0]
    assert 2 * (predicted & reference).sum() / (predicted.sum() + reference.sum()) > 0.6


@pytest.mark.parametrize(
    "changes, missing_maps",
    [
        ({}, set()),
        ({"encoder": "resnet18"}, set()),
        ({"encoder": "efficientnet_lite0"}, set()),
        ({"guidance": "partial_decoder"}, set()),
        ({"guidance": "none"}, {"semantic_guidance"}),
        ({"aggc": False}, {"boundary", "spatial_attention"}),
        *(({"architecture": name}, BASELINE_MISSING_MAPS) for name in ("unet", "unet++", "fcn")),
    ],
)
def test_every_variant_trains_and_declares_its_missing_maps(changes, missing_maps):
    recipe = Recipe(epochs=1).with_changes(changes)
    trainer = create_trainer(recipe)
    assert math.isfinite(trainer.step(create_random_batch(), 0.5))
    outputs = trainer.network(torch.rand(2, 1, 64, 96))
    map_names = {name.removesuffix("_2") for name in outputs.get_probabilities()}
    panels = list_panels(create_model_info("x", recipe, []))
    assert {panel.map_name for panel in panels if panel.unavailable_reason} == missing_maps
    assert {panel.map_name for panel in panels[1:]} - map_names == missing_maps


@pytest.mark.parametrize("average_weights, decay", [(True, 1 / 13), (False, 0)])
def test_first_ema_update_covers_parameters_and_buffers(average_weights, decay):
    trainer = create_trainer(create_tiny_recipe(average_weights=average_weights))
    initial_state = copy.deepcopy(trainer.network.state_dict())
    trainer.step(create_random_batch(), 0.5)
    ema_state = trainer.ema_network.state_dict()
    for name, current in trainer.network.state_dict().items():
        if current.is_floating_point():
            expected = decay * initial_state[name] + (1 - decay) * current
            torch.testing.assert_close(ema_state[name], expected)


@pytest.mark.parametrize(
    "capabilities, expected",
    [
        ({"cpu_name": "Intel Xeon", "avx512_bf16": True, "amx_bf16": True}, torch.bfloat16),
        ({"cpu_name": "Intel Xeon", "avx512_bf16": True, "amx_bf16": False}, None),
        ({"cpu_name": "AMD EPYC", "avx512_bf16": True, "amx_bf16": False}, torch.bfloat16),
        ({"cpu_name": "Apple M3"}, None),
    ],
)
def test_cpu_uses_bfloat16_only_where_it_is_faster(monkeypatch, capabilities, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    assert trainer_module.get_half_precision_dtype(CPU) == expected


def test_parameters_keep_the_indices_of_released_checkpoints():
    trainer = create_trainer(create_tiny_recipe(encoder_lr_scale=0.1))
    groups, parameters = trainer.optimizer.param_groups, list(trainer.network.parameters())
    kernels = [id(parameter) for parameter in parameters if parameter.ndim > 1]
    vectors = [id(parameter) for parameter in parameters if parameter.ndim <= 1]
    assert [id(parameter) for group in groups for parameter in group["params"]] == kernels + vectors
    assert [group["lr_scale"] for group in groups] == [0.1, 1, 0.1, 1]


def test_checkpoint_restores_the_gradient_scale(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer_module, "get_half_precision_dtype", lambda device: torch.float16)
    recipe = create_tiny_recipe(mixed_precision=True)
    saved, restored = create_trainer(recipe), create_trainer(recipe)
    saved.scaler.load_state_dict(saved.scaler.state_dict() | {"scale": 128.0})
    save_checkpoint(Run(tmp_path), saved, RunStatus())
    load_checkpoint(Run(tmp_path), restored)
    assert restored.scaler.get_scale() == 128
