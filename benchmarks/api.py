"""Each call of the Python API."""

import time
from collections.abc import Iterator
from pathlib import Path

import bcs
from benchmarks.common import ResultRows, Workspace
from benchmarks.inputs import write_series


def measure_api(workspace: Workspace) -> ResultRows:
    segmenter = bcs.Segmenter()
    series_paths = [write_series(workspace, slice_count) for slice_count in (300, 2000)]
    for path in (*workspace.list_single_slices()[:2], *series_paths):
        timings, start_time = [], time.perf_counter()
        for step_name in _run_steps(segmenter, path):
            timings.append(f"{step_name} {1000 * (time.perf_counter() - start_time):.0f}")
            start_time = time.perf_counter()
        yield f"{path.name} (ms)", ", ".join(timings)


def _run_steps(segmenter: bcs.Segmenter, path: Path) -> Iterator[str]:
    """Yield each step's name as it finishes."""
    scan = bcs.read_scan(path)
    yield "read"
    result = segmenter.segment(scan)
    _ = result.measurements, result.regions
    yield "segment"
    _ = result.with_threshold(0.7).measurements
    yield "threshold"
    _ = result.without_region(*result.regions[-1].at).measurements
    yield "remove"
    for export_name in bcs.list_exports(scan):
        bcs.encode_export(result, export_name)
        yield export_name
