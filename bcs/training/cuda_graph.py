"""Replay the forward and backward passes as one CUDA graph.

The compact network is limited by kernel launches, not by arithmetic, on a data-center GPU.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from bcs.training.batches import Batch

WARM_UP_ITERATIONS = 3


class GraphedBackward:
    """Calls `compute_gradients`, which returns the loss and overwrites `network`'s gradients."""

    def __init__(
        self, compute_gradients: Callable[[Batch], Tensor], network: nn.Module, example: Batch
    ) -> None:
        self._batch = Batch(*(field.clone() for field in example))
        buffers = [buffer.clone() for buffer in network.buffers()]
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # cuDNN selects its kernels here, outside the capture
            for _ in range(WARM_UP_ITERATIONS):
                compute_gradients(self._batch)
        torch.cuda.current_stream().wait_stream(stream)
        for buffer, saved in zip(network.buffers(), buffers, strict=True):
            buffer.copy_(saved)  # the warm-up must not count in the batch-norm statistics
        network.zero_grad()
        self._graph = torch.cuda.CUDAGraph()
        # The data loader's thread pins memory meanwhile, which the default mode forbids.
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            self._loss = compute_gradients(self._batch)

    def __call__(self, batch: Batch) -> Tensor:
        for static_field, field in zip(self._batch, batch, strict=True):
            static_field.copy_(field)
        self._graph.replay()
        return self._loss.clone()
