"""Batches in step order, prepared while the network trains on earlier ones.

`DataLoader` serves only where its workers can be forked and every slice is decoded beforehand.
Elsewhere a thread pool prefetches. `DataLoader` has no thread workers and does not prefetch
with `num_workers=0`, and spawned workers (Windows, macOS) cannot receive a data set whose slices
load from an open archive.
"""

import itertools
import logging
import os
import sys
from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor

import cv2
import psutil
import torch
from torch.utils.data import DataLoader

from bcs.training.batches import Batch, BatchDataset

logger = logging.getLogger(__name__)

MAX_WORKER_COUNT = 14
MAX_MEMORY_FRACTION = 0.5
PLANES_PER_SLICE = 3


def create_dataloader(
    batches: BatchDataset, first_step: int, device: torch.device
) -> Generator[Batch]:
    if device.type != "cuda":
        return load_in_threads(batches, first_step, 1)
    # The GIL keeps threads from saturating a GPU. Forked workers must not share an open archive's
    # file offset, so every slice is decoded before the fork.
    if sys.platform == "linux" and _fits_in_memory(batches):
        return load_in_processes(batches, first_step, get_worker_count())
    return load_in_threads(batches, first_step, get_worker_count())


def get_worker_count() -> int:
    """Return this rank's core count minus 1, ignoring OMP_NUM_THREADS, which torchrun sets to 1."""
    core_count = (os.process_cpu_count() or 1) // _get_local_rank_count()
    return min(max(core_count - 1, 1), MAX_WORKER_COUNT)


def load_in_processes(
    batches: BatchDataset, first_step: int, worker_count: int
) -> Generator[Batch]:
    logger.info("Loading batches in %d worker processes", worker_count)
    batches.remove_cache_limit()
    with ThreadPoolExecutor(worker_count) as pool:
        list(pool.map(batches.get_source, range(len(batches.slices))))
    cv2.setNumThreads(0)  # OpenCV's thread pool does not survive a fork
    yield from DataLoader(
        batches,
        batch_size=None,
        sampler=itertools.count(first_step),
        num_workers=worker_count,
        multiprocessing_context="fork",
        worker_init_fn=_lower_worker_priority,
        pin_memory=torch.cuda.is_available(),
    )


def load_in_threads(batches: BatchDataset, first_step: int, worker_count: int) -> Generator[Batch]:
    logger.info("Loading batches in %d threads", worker_count)
    steps = itertools.count(first_step)
    with ThreadPoolExecutor(worker_count) as pool:
        pending = deque(pool.submit(batches.__getitem__, next(steps)) for _ in range(worker_count))
        for step in steps:
            pending.append(pool.submit(batches.__getitem__, step))
            yield pending.popleft().result()


def _lower_worker_priority(worker_id: int) -> None:
    """Give priority to the thread that launches kernels."""
    os.nice(5)


def _get_local_rank_count() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def _fits_in_memory(batches: BatchDataset) -> bool:
    slice_bytes = PLANES_PER_SLICE * batches.get_source(0).image.nbytes
    required_bytes = slice_bytes * len(batches.slices) * _get_local_rank_count()
    return required_bytes < MAX_MEMORY_FRACTION * psutil.virtual_memory().available
