"""Estimate a recipe's training throughput on this machine, from a few timed steps on noise."""

import sys
import time

import msgspec
import torch

from bcs.network.serialization import build_network
from bcs.training.batches import Batch
from bcs.training.distributed import init_distributed
from bcs.training.initialization import create_model_info
from bcs.training.recipe import Recipe
from bcs.training.trainer import Trainer

MEASUREMENT_SECONDS = 2.0


def measure_throughput(recipe: Recipe) -> float:
    """Return the number of slices trained on per second."""
    with init_distributed() as context:
        device = context.device
        trainer = Trainer(build_network(create_model_info("", recipe, [])), recipe, device)
        # A full batch of the `paper` preset takes about half a minute on a CPU.
        batch_size = 2 if recipe.preset == "paper" and device.type == "cpu" else recipe.batch
        size = recipe.patch if recipe.augment else recipe.size
        batch = Batch(*torch.rand(len(Batch._fields), batch_size, 1, size, size, device=device))
        trainer.step(batch, 0).item()
        start_time = time.monotonic()
        while time.monotonic() - start_time < MEASUREMENT_SECONDS:
            trainer.step(batch, 0).item()
        return batch_size * (trainer.step_count - 1) / (time.monotonic() - start_time)


if __name__ == "__main__":  # Train runs this in a subprocess, so that the app never loads torch
    print(measure_throughput(msgspec.json.decode(sys.stdin.read(), type=Recipe)))
