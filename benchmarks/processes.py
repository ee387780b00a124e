"""The wall time and the peak memory of a subprocess."""

import subprocess
import sys
import time
from contextlib import suppress
from typing import NamedTuple

import psutil


class ProcessUsage(NamedTuple):
    seconds: float  # from start to exit
    peak_bytes: int  # resident


def measure_python(*arguments: object, expected_exit_code: int = 0) -> ProcessUsage:
    start_time, peak_bytes = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak_bytes = max(peak_bytes, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode != expected_exit_code:
        raise RuntimeError(
            f"{arguments} exited with {process.returncode}, expected {expected_exit_code}."
        )
    return ProcessUsage(time.perf_counter() - start_time, peak_bytes)


def measure_cli(*arguments: object, expected_exit_code: int = 0) -> ProcessUsage:
    return measure_python("-m", "bcs", *arguments, expected_exit_code=expected_exit_code)
