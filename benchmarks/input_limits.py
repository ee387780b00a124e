"""The time and the memory that rejecting an oversized input takes."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import bcs
from benchmarks.common import ResultRows, Workspace, measure_median_seconds
from benchmarks.oversized_inputs import create_oversized_inputs
from benchmarks.processes import measure_cli


def measure_input_limits(workspace: Workspace) -> ResultRows:
    output_directory = workspace.scratch_directory / "rejected"
    for path, _ in create_oversized_inputs(workspace.create_empty_directory()):
        seconds, peak_bytes = measure_cli(
            "segment", path, "--out", output_directory, expected_exit_code=2
        )
        yield f"{path.parent.name}, start to exit", f"{seconds:.2f} s, {peak_bytes / 1e6:.0f} MB"
        seconds = measure_median_seconds(partial(_read_invalid_scan, path), 3)
        yield "read_scan alone", f"{1000 * seconds:.0f} ms"


def _read_invalid_scan(path: Path) -> None:
    with suppress(bcs.BcsError):
        bcs.read_scan(path)
