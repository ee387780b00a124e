"""The processes that train one run: one, or several under torchrun."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed

from bcs.inference.backends.torch_backend import resolve_torch_device


@dataclass(frozen=True)
class DistributedContext:
    rank: int
    world_size: int
    device: torch.device

    @property
    def is_main_process(self) -> bool:
        """Only the main process writes to the run's directory."""
        return self.rank == 0

    @property
    def description(self) -> str:
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else "CPU"
        return name if self.world_size == 1 else f"{self.world_size} × {name}"

    def wait_at_barrier(self) -> None:
        if self.world_size > 1:
            distributed.all_reduce(torch.zeros(1))

    def broadcast_progress(self, progress: float, should_stop: bool) -> tuple[float, bool]:
        """Return rank 0's values: clocks differ, and all ranks must take the same steps."""
        if self.world_size == 1:
            return progress, should_stop
        # A CPU tensor goes through Gloo, so the broadcast does not synchronize the GPU.
        message = torch.tensor([progress, should_stop], dtype=torch.float64)
        distributed.broadcast(message, 0)
        return float(message[0]), bool(message[1])


@contextmanager
def init_distributed(requested_device: str = "auto") -> Iterator[DistributedContext]:
    world_size = int(os.environ.get("WORLD_SIZE", 1))
    device = resolve_torch_device(requested_device, int(os.environ.get("LOCAL_RANK", 0)))
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if world_size == 1:
        yield DistributedContext(0, 1, device)
        return
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    # Rank 0 may wait for hours on an earlier run or a download.
    distributed.init_process_group(backend, timeout=timedelta(days=1))
    try:
        yield DistributedContext(distributed.get_rank(), world_size, device)
    finally:
        distributed.destroy_process_group()
