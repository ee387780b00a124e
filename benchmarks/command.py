"""`bcs segment`, from process start to exit."""

import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.baseline import format_speedup
from benchmarks.common import ResultRows, Workspace
from benchmarks.inputs import write_nifti_volume, write_png_slice, write_series, write_tiff_stack
from benchmarks.processes import ProcessUsage, measure_cli, measure_python

VOLUMES: dict[str, tuple[Callable[[Workspace, int], Path], int]] = {
    "DICOM": (write_series, 300),
    "lossless JPEG": (partial(write_series, compressed=True), 300),
    "NIfTI": (write_nifti_volume, 300),
    "TIFF": (write_tiff_stack, 300),
    "DICOM, short": (write_series, 200),
    "DICOM, long": (write_series, 2000),
}


def measure_command(workspace: Workspace) -> ResultRows:
    def measure_segment(*arguments: object) -> ProcessUsage:
        return measure_cli("segment", *arguments, "--out", workspace.create_empty_directory())

    paths = workspace.list_single_slices()
    seconds = statistics.median(measure_segment(path).seconds for path in paths)
    ratio = seconds / min(measure_python("-c", "import torch").seconds for _ in range(2))
    yield "one slice, start to exit", f"{seconds:.2f} s, {ratio:.2f}× importing torch"
    seconds = measure_segment(write_png_slice(workspace)).seconds
    yield "one PNG image, start to exit", f"{seconds:.2f} s"
    for label, (write_volume, slice_count) in VOLUMES.items():
        seconds, peak_bytes = measure_segment(write_volume(workspace, slice_count))
        per_slice = format_speedup(seconds / slice_count)
        yield (
            f"{slice_count} slices, {label}, start to exit",
            f"{seconds:.1f} s; {per_slice} a slice; {peak_bytes / 1e6:.0f} MB",
        )
    export_flags = "--maps", "--csv", "--figure", "--report", "--seg"
    seconds = measure_segment(write_series(workspace, 300), *export_flags).seconds
    yield "300 slices with every export", f"{seconds:.1f} s"
