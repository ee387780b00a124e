"""Training throughput over whole runs, including validation and checkpoints."""

from bcs.training.runs import Run
from benchmarks.common import ResultRows, Workspace
from benchmarks.processes import measure_cli


def measure_training(workspace: Workspace) -> ResultRows:
    throughputs = {}
    for recipe_name, minutes in (("shipped", 1), ("paper", 0.6)):
        run_directory = workspace.scratch_directory / "runs" / recipe_name
        options = "--recipe", recipe_name, "--minutes", minutes, "--set", "start=random"
        measure_cli(
            "train", workspace.data_directory / "covid-ct", "--out", run_directory, *options
        )
        run = Run(run_directory)
        status = run.status
        throughput = status.step * run.settings.recipe.batch / status.elapsed_seconds
        throughputs[recipe_name] = throughput
        wait_fraction = status.data_wait_seconds / status.elapsed_seconds
        yield (
            f"{recipe_name} recipe",
            f"{throughput:.2f} slices/s, {wait_fraction:.1%} waiting for data",
        )
    yield "shipped against paper", f"{throughputs['shipped'] / throughputs['paper']:.1f}×"
