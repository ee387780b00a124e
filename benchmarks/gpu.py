"""Slices per second on a GPU, relative to the baseline on the same device."""

from functools import partial

import numpy as np
import torch

import bcs
from benchmarks.baseline import BASELINE_IMAGE_SIZE, create_baseline_network
from benchmarks.common import ResultRows, Workspace, measure_median_seconds


def measure_gpu(workspace: Workspace) -> ResultRows:
    if not torch.cuda.is_available():
        yield "not timed", "there is no CUDA GPU"
        return
    segmenter = bcs.Segmenter(device="cuda")
    yield "device", segmenter.backend.description
    baseline_network, size = create_baseline_network().cuda(), segmenter.info.size

    @torch.inference_mode()
    def run_baseline(images: torch.Tensor) -> None:
        baseline_network(images.cuda()).infection.cpu()

    for batch_size in (1, segmenter.backend.batch_size):
        images = np.random.default_rng(0).integers(
            256, size=(batch_size, size, size), dtype=np.uint8
        )
        baseline_images = torch.rand(batch_size, 1, BASELINE_IMAGE_SIZE, BASELINE_IMAGE_SIZE)
        baseline_seconds = measure_median_seconds(partial(run_baseline, baseline_images), 30)
        seconds = measure_median_seconds(partial(segmenter.backend.run, images), 30)
        yield f"baseline, batch {batch_size}", f"{batch_size / baseline_seconds:,.0f} slices/s"
        speedup = baseline_seconds / seconds
        yield (
            f"all maps, batch {batch_size}",
            f"{batch_size / seconds:,.0f} slices/s, {speedup:.1f}×",
        )
