"""The network in PyTorch: half precision on CUDA, single precision on the CPU."""

import threading
from collections import defaultdict
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from bcs.cpu import get_usable_core_count
from bcs.errors import BcsError
from bcs.inference.backends.base import Backend, Maps
from bcs.inference.backends.devices import validate_device
from bcs.network.model_file import ModelFile
from bcs.network.outputs import Outputs
from bcs.network.serialization import load_network

GPU_BATCH_SIZE, CPU_BATCH_SIZE = 32, 4
MAX_GPU_CLIENT_THREADS = 16


class NonFiniteOutputError(BcsError):
    def __init__(self) -> None:
        super().__init__(
            "The network's output is NaN or infinite, so there is no result; the model's weights "
            "are damaged or overflow in half precision. Try the device `cpu`, or another model."
        )


def resolve_torch_device(requested: str, default_index: int = 0) -> torch.device:
    validate_device(requested)
    gpu_count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if requested in ("cpu", "torch-cpu") or (requested == "auto" and not gpu_count):
        return torch.device("cpu")
    index = int(str(requested).partition(":")[2] or default_index)
    if index >= gpu_count:
        raise BcsError(
            f"`device` is {requested!r}, but PyTorch finds {gpu_count or 'no'} CUDA GPU"
            f"{'s' * (gpu_count > 1)}; leave it on auto."
        )
    return torch.device("cuda", index)


def to_uint8(probability: Tensor) -> Tensor:
    """Convert (batch, 1, rows, columns) in [0, 1] to uint8, without min-max normalization."""
    return (probability[:, 0].float() * 255).round().to(torch.uint8)


def to_uint8_maps(outputs: Outputs) -> dict[str, Tensor]:
    return {name: to_uint8(values) for name, values in outputs.get_probabilities().items()}


def check_finite(outputs: Outputs) -> None:
    """Casting NaN to uint8 gives 0, which would be reported as no opacity."""
    if not _are_finite(outputs):
        raise NonFiniteOutputError


class _Request(NamedTuple):
    images: np.ndarray
    result: Future[Maps]


class TorchBackend:
    def __init__(self, network: nn.Module) -> None:
        self.network = network
        self.device = next(network.parameters()).device
        self._is_cuda = self.device.type == "cuda"
        self.batch_size = GPU_BATCH_SIZE if self._is_cuda else CPU_BATCH_SIZE
        self.description = "CPU (PyTorch)"
        if self._is_cuda:
            self.description = f"{torch.cuda.get_device_name(self.device)} (CUDA, half precision)"
        self._pending: defaultdict[tuple[int, ...], list[_Request]] = defaultdict(list)
        self._queue_lock, self._network_lock = threading.Lock(), threading.Lock()

    @classmethod
    def from_model_file(cls, model: ModelFile, device: torch.device) -> TorchBackend:
        return cls(to_channels_last(load_network(model), device))

    def get_concurrent_backend(self) -> tuple[Backend, int]:
        return self, get_usable_core_count(MAX_GPU_CLIENT_THREADS) if self._is_cuda else 1

    def run(self, images: np.ndarray) -> Maps:
        """Run `images`, in one batch with any concurrent requests of the same image shape."""
        request = _Request(images, Future())
        with self._queue_lock:
            self._pending[images.shape[1:]].append(request)
        while not request.result.done():
            with self._network_lock:
                if not request.result.done():
                    self._run_requests(self._dequeue(images.shape[1:]))
        return request.result.result()

    def _dequeue(self, shape: tuple[int, ...]) -> list[_Request]:
        with self._queue_lock:
            queue = self._pending[shape]
            cumulative_sizes = np.cumsum([len(request.images) for request in queue])
            request_count = max(int((cumulative_sizes <= self.batch_size).sum()), 1)
            self._pending[shape] = queue[request_count:]
            return queue[:request_count]

    def _run_requests(self, requests: list[_Request]) -> None:
        try:
            maps = self._run_network(np.concatenate([request.images for request in requests]))
        except BaseException as error:
            for request in requests:
                request.result.set_exception(error)
            return
        start = 0
        for images, result in requests:
            indices = slice(start, start + len(images))
            result.set_result({name: values[indices] for name, values in maps.items()})
            start = indices.stop

    @torch.inference_mode()
    def _run_network(self, images: np.ndarray) -> Maps:
        """One uint8 upload and one uint8 download, whose last byte flags finite outputs."""
        batch = torch.from_numpy(images).to(self.device)[:, None] / 255
        with torch.autocast("cuda", torch.float16, enabled=self._is_cuda):
            outputs = self.network(batch)
        maps = to_uint8_maps(outputs)
        chunks = [values.flatten() for values in maps.values()]
        chunks.append(_are_finite(outputs).byte()[None])
        *flat_maps, is_finite = torch.cat(chunks).cpu().split([len(chunk) for chunk in chunks])
        if not is_finite:
            raise NonFiniteOutputError
        return {
            name: flat.view(values.shape).numpy()
            for (name, values), flat in zip(maps.items(), flat_maps, strict=True)
        }


def to_channels_last(network: nn.Module, device: torch.device) -> nn.Module:
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def _are_finite(outputs: Outputs) -> Tensor:
    return torch.stack([logits.isfinite().all() for logits in outputs.get_logits().values()]).all()
