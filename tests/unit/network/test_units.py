"""Each unit against the paper's equations, on inputs small enough to compute by hand."""

import math

import msgspec
import numpy as np
import torch
from pytest import approx
from torch import nn

from bcs.network.aggc import AGGC
from bcs.network.bcsr import BCSR
from bcs.network.boundary import BoundaryUnit
from bcs.network.config import PRESETS
from bcs.network.global_context import GlobalContext
from bcs.network.semantic import SemanticGuidance
from bcs.network.spatial_attention import SpatialAttention


def set_unit_weights(module):
    """Make every convolution sum its inputs, and every batch norm the identity."""
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.ones_(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
        if isinstance(layer, nn.BatchNorm2d):
            layer.eps = 1e-12
    return module.eval().requires_grad_(False)


def create_pixel(*channels):
    return torch.tensor(channels, dtype=torch.float32).reshape(1, -1, 1, 1)


def test_equations_1_and_2_gate_the_concatenated_features_by_the_guidance():
    config = msgspec.structs.replace(
        PRESETS["compact"],
        aggc=False,
        decoder_channels=1,
        decoder_depths=(1, 1, 1),
        decoder_kernel=1,
    )
    block = set_unit_weights(BCSR(3, 1, config))
    encoded, guidance = torch.full((1, 1, 2, 2), 3.0), torch.tensor([[[[0, 0.5], [1, 0]]]])
    output = block(encoded, create_pixel(1), None, guidance)
    assert output.decoded.flatten().tolist() == approx([4, 6, 8, 4])
    assert output.prediction.flatten().tolist() == approx([4, 6, 8, 4])
    assert not block(-encoded, create_pixel(1), None, guidance).decoded.any()


def test_equation_3_convolves_the_mean_and_the_maximum():
    unit = set_unit_weights(SpatialAttention())
    unit.conv.weight[0, 1] = 10
    assert unit(create_pixel(1, 2, 6)).item() == 3 + 10 * 6


def test_equations_4_and_5_apply_in_sequence():
    module = set_unit_weights(AGGC(2, 1))
    output = module(create_pixel(math.log(3) / 2, math.log(3) / 2), boundary=create_pixel(0.5))
    assert output.spatial_attention.sigmoid().item() == approx(0.75)
    assert output.features[0, 0].item() == approx(math.log(3) / 2 * 1.75 * 1.5)


def test_equations_6_and_7_mix_positions_by_their_affinity():
    unit = set_unit_weights(GlobalContext(1, 1))
    features = torch.tensor([[[[0.0, 1.0]]]])
    assert torch.equal(unit(features)[0], features)  # ς is initialized to 0
    unit.gain.fill_(2)
    mixed, affinity = unit(features)
    self_affinity = math.e / (1 + math.e)
    assert affinity.flatten().tolist() == approx([0.5, 0.5, 1 - self_affinity, self_affinity])
    assert mixed.flatten().tolist() == approx([0, 2 * self_affinity + 1])


def test_equation_8_is_three_convolutions_of_f1():
    f1 = torch.zeros(1, 1, 5, 5)
    f1[..., 2, 2] = 1
    logits = set_unit_weights(BoundaryUnit(1, 2, None))(f1, None)
    assert logits[0, 0].numpy() == approx(np.pad(np.full((3, 3), 4), 1))


def test_equation_9_sums_three_levels_at_stride_16():
    unit = set_unit_weights(SemanticGuidance([1, 1, 1]))
    unit.conv = nn.Identity()
    f2 = torch.arange(16.0).reshape(1, 1, 4, 4)
    fused = unit(f2, torch.full((1, 1, 2, 2), 10.0), create_pixel(100))
    assert fused[0, 0].flatten().tolist() == approx([112.5, 114.5, 120.5, 122.5])
