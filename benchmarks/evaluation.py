"""`bcs evaluate`, from process start to exit."""

from benchmarks.common import ResultRows, Workspace
from benchmarks.processes import measure_cli


def measure_evaluation(workspace: Workspace) -> ResultRows:
    seconds = measure_cli("evaluate", workspace.data_directory / "covid-ct").seconds
    yield "every metric for the test split, start to exit", f"{seconds:.1f} s"
