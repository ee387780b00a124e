"""Small recipes and runs for the tests that train."""

import torch

from bcs.datasets.data_source import DataSource
from bcs.datasets.dataset import open_dataset
from bcs.network.serialization import build_network
from bcs.training.distributed import DistributedContext
from bcs.training.initialization import create_model_info
from bcs.training.process import train_run
from bcs.training.recipe import load_recipe
from bcs.training.runs import Run, RunSettings
from bcs.training.trainer import Trainer

CPU = torch.device("cpu")
SINGLE_CPU_CONTEXT = DistributedContext(0, 1, CPU)
TINY_SETTINGS = {"size": 64, "patch": 64, "batch": 4, "mixed_precision": False}


def create_tiny_recipe(**changes):
    return load_recipe("lesson").with_changes({**TINY_SETTINGS, "epochs": 1, **changes})


def create_tiny_run(directory, dataset_directory, **changes):
    source = DataSource(str(dataset_directory))
    return Run.create(directory, RunSettings(data=source, recipe=create_tiny_recipe(**changes)))


def create_trainer(recipe, device=CPU):
    return Trainer(build_network(create_model_info("", recipe, [])), recipe, device)


def load_slices(dataset_directory, split="train"):
    return open_dataset(DataSource(str(dataset_directory))).get_split(split)


def train_until_step(run, step, context=SINGLE_CPU_CONTEXT):
    def request_stop(status):
        if status.step >= step - 1:  # the loop sees the request after its next step
            run.stop_request_path.touch()

    return train_run(run, context, on_status=request_stop)
