"""The baseline of all speedups: the `paper` preset in eager fp32 PyTorch, timed in the same run."""

from functools import cache

import torch

from bcs.network.bcs_net import BCSNet
from bcs.network.config import PRESETS
from benchmarks.common import measure_median_seconds

BASELINE_IMAGE_SIZE = 352


def create_baseline_network() -> BCSNet:
    return BCSNet(PRESETS["paper"]).eval()


@cache
@torch.inference_mode()
def measure_baseline_seconds() -> float:
    network = create_baseline_network()
    image = torch.rand(1, 1, BASELINE_IMAGE_SIZE, BASELINE_IMAGE_SIZE)
    return measure_median_seconds(lambda: network(image), 7)


def format_speedup(seconds: float) -> str:
    return f"{1000 * seconds:.1f} ms, {measure_baseline_seconds() / seconds:.1f}×"
