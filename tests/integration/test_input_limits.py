"""Inputs that declare more data than a limit allows are rejected before it is allocated."""

import subprocess
import sys

import pytest

from benchmarks.oversized_inputs import create_oversized_inputs

CAPPED_CLI = (
    "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30));"
    "from bcs.cli import app; app()"
)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_DATA")
def test_oversized_inputs_are_rejected_within_1_gib(tmp_path):
    paths, expected_texts = zip(*create_oversized_inputs(tmp_path), strict=True)
    arguments = "segment", *paths, "--out", tmp_path / "out", "--device", "cpu"
    process = subprocess.run(
        [sys.executable, "-c", CAPPED_CLI, *arguments], capture_output=True, text=True
    )
    assert process.returncode == 2
    for line, expected_text in zip(process.stderr.splitlines(), expected_texts, strict=True):
        assert expected_text in line
