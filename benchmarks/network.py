"""The built-in network's time per slice, relative to the baseline."""

import segmentation_models_pytorch as smp
import torch

import bcs
from bcs.inference.segmenter import preprocess_slices
from bcs.preprocessing import Box
from benchmarks.baseline import BASELINE_IMAGE_SIZE, format_speedup, measure_baseline_seconds
from benchmarks.common import ResultRows, Workspace, measure_median_seconds
from benchmarks.inputs import write_series


def measure_network(workspace: Workspace) -> ResultRows:
    yield "baseline, a slice", format_speedup(measure_baseline_seconds())
    with torch.inference_mode():
        unet = smp.Unet(encoder_weights=None).eval()
        image = torch.rand(1, 3, BASELINE_IMAGE_SIZE, BASELINE_IMAGE_SIZE)
        seconds = measure_median_seconds(lambda: unet(image), 9)
    yield "smp.Unet on ResNet-34, eager", format_speedup(seconds)

    segmenter, scan = bcs.Segmenter(), bcs.read_scan(write_series(workspace, 300))
    box = segmenter.locate_lungs(scan) or Box.from_shape(scan.pixels.shape)
    images = preprocess_slices(scan, range(100, 132), box, segmenter.info.size)
    yield "device and input", f"{segmenter.backend.description}, {images.shape[1:]}"
    seconds = measure_median_seconds(lambda: segmenter.backend.run(images[:1]), 30)
    yield "all maps, one slice alone", format_speedup(seconds)
    seconds = measure_median_seconds(lambda: segmenter.backend.run(images), 5)
    yield "all maps, a slice of a series", format_speedup(seconds / len(images))

    single_slice = bcs.read_scan(workspace.list_single_slices()[0])
    seconds = measure_median_seconds(lambda: segmenter.segment(single_slice).measurements, 20)
    yield "Segmenter.segment with localization and measurements", format_speedup(seconds)
