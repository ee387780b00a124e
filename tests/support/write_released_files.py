"""Write one of each stored format with the API of commit a5f82d6, which must be on PYTHONPATH.

python -P write_released_files.py DIRECTORY
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import torch
from bcs.examples.datasets import write_phantom_set
from bcs.inference.model_file import ModelFile
from bcs.network.weights import load_network
from bcs.training.dataset import DataSource
from bcs.training.run_folder import Run, Settings
from bcs.training.team import Team

import bcs
from bcs.cli import app
from bcs.training import process
from bcs.training.recipe import load_recipe

RECIPE_CHANGES = {
    "start": "random",
    "encoder": "mobilenetv3_small_050",
    "size": 64,
    "patch": 64,
    "batch": 4,
    "epochs": 0.5,
    "minutes": 0,
    "mixed_precision": False,
}


def write_stopped_run(directory, dataset_directory):
    recipe = load_recipe("lesson").changed(RECIPE_CHANGES)
    run = Run.create(directory, Settings(data=DataSource(str(dataset_directory)), recipe=recipe))
    team = Team(0, 1, torch.device("cpu"))
    process.train(run, team, on_status=lambda status: run.stop_request.touch())


def write_network_output(path, model_directory):
    image = torch.rand(1, 1, 64, 64, generator=torch.Generator().manual_seed(0))
    with torch.inference_mode():
        logits = load_network(ModelFile.open(model_directory))(image).infection
    np.savez(path, image=image.numpy(), logits=logits.numpy())


def run_command(*arguments):
    exit_code = app([*map(str, arguments), "--device", "cpu"], standalone_mode=False)
    assert not exit_code, arguments


def main(directory):
    assert Path(bcs.__file__).is_relative_to(directory), bcs.__file__
    dataset_directory = write_phantom_set(directory / "dataset", slices=4, side=64)
    write_stopped_run(directory / "run", dataset_directory)
    model_directory = directory / "model"
    model_directory.mkdir()
    shutil.copy(directory / "run" / "model.safetensors", model_directory)
    write_network_output(directory / "network_output.npz", model_directory)
    model_option = "--model", model_directory
    run_command(
        "evaluate", dataset_directory, *model_option, "--save", directory / "evaluation.json"
    )
    inputs = sorted((directory / "inputs").iterdir())
    run_command("segment", *inputs, *model_option, "--out", directory / "results", "--csv")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
