import math

import torch
from pytest import approx

from bcs.network.outputs import LevelOutput, Outputs
from bcs.training import loss
from bcs.training.batches import Batch

LN2 = math.log(2)


def test_equations_11_and_12_weight_each_pixel():
    logits = torch.tensor([[[[0.0, math.log(3)]]]])
    mask, weights = torch.tensor([[[[1.0, 0.0]]]]), torch.tensor([[[[3.0, 1.0]]]])
    assert loss.compute_weighted_bce(logits, mask, weights).item() == approx(5 * LN2 / 4)
    assert loss.compute_weighted_iou_loss(logits, mask, weights, 0).item() == approx(1 - 1.5 / 3.75)


def test_pixel_weights_use_a_31_pixel_neighborhood():
    mask = torch.zeros(1, 1, 40, 40)
    mask[..., 20, 20] = 1
    row = loss.compute_pixel_weights(mask)[0, 0, 20]
    assert row[[20, 35, 36]].tolist() == approx([1 + 5 * 960 / 961, 1 + 5 / 961, 1])


def test_equations_10_13_and_14_sum_four_maps_and_the_boundary():
    logits, empty_mask = torch.zeros(1, 1, 1, 1), torch.zeros(1, 1, 2, 2)
    levels = {level: LevelOutput(logits, None, logits, logits.clone()) for level in (4, 3, 2)}
    outputs = Outputs(levels[2].prediction, None, logits, logits, levels)
    total = loss.compute_paper_loss(outputs, Batch(*[empty_mask] * 5))
    assert total.item() == approx(4 * (LN2 + 1 - 1 / 3) + LN2)
