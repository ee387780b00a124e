"""The time and the memory that DICOM SEG adds."""

import timeit

import bcs
from benchmarks.common import ResultRows, Workspace
from benchmarks.inputs import write_series
from benchmarks.processes import measure_cli


def measure_seg(workspace: Workspace) -> ResultRows:
    result = bcs.Segmenter().segment(bcs.read_scan(write_series(workspace, 300)))
    _ = result.measurements
    seconds = timeit.timeit(lambda: bcs.encode_export(result, "segmentation.dcm"), number=1)
    yield "DICOM SEG of 300 slices", f"{seconds:.2f} s"
    arguments = "segment", write_series(workspace, 1500), "--out"
    without_seg, with_seg = (
        measure_cli(*arguments, workspace.create_empty_directory(), *flags).peak_bytes
        for flags in ((), ("--seg",))
    )
    yield "peak on 1,500 slices", f"{without_seg / 1e6:.0f} MB"
    yield "the same with --seg", f"{with_seg / 1e6:.0f} MB, {with_seg / without_seg:.2f}×"
