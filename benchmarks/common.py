"""What every section shares. It imports only the standard library."""

import statistics
import tempfile
import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

type ResultRows = Iterator[tuple[str, str]]  # the label and the formatted measurement


@dataclass(frozen=True)
class Workspace:
    data_directory: Path  # holds covid-ct/ and dicom/
    scratch_directory: Path

    def list_single_slices(self) -> list[Path]:
        return sorted((self.data_directory / "dicom" / "covid-slices").iterdir())

    def create_empty_directory(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch_directory))


def measure_median_seconds(task: Callable[[], object], repeat_count: int) -> float:
    """Time `repeat_count` calls of `task`, after one warm-up call."""
    task()
    return statistics.median(timeit.repeat(task, number=1, repeat=repeat_count))
