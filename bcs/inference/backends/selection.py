"""Select the back end for a model and a requested device."""

import logging

from bcs.inference.backends.base import Backend
from bcs.inference.backends.devices import has_nvidia_gpu, validate_device
from bcs.inference.backends.onnx_backend import OnnxBackend
from bcs.network.model_file import ModelFile

logger = logging.getLogger(__name__)


def select_backend(model: ModelFile, device: str) -> Backend:
    """Return the first that `device` allows of CUDA, the quantized ONNX model and CPU PyTorch."""
    validate_device(device)
    # The torch back end is imported lazily, since importing torch takes seconds.
    if device not in ("cpu", "torch-cpu") and (device != "auto" or has_nvidia_gpu()):
        from bcs.inference.backends.torch_backend import TorchBackend, resolve_torch_device

        if (torch_device := resolve_torch_device(device)).type == "cuda":
            return TorchBackend.from_model_file(model, torch_device)
        logger.info("The NVIDIA driver reports a GPU, but PyTorch cannot use it")
    if device != "torch-cpu" and model.onnx_path.is_file():
        backend = OnnxBackend(model)
        if backend.weights_sha256 == model.sha256:
            return backend
        logger.info("Ignoring %s: it was exported from other weights", model.onnx_path)
    from bcs.inference.backends.torch_backend import TorchBackend, resolve_torch_device

    return TorchBackend.from_model_file(model, resolve_torch_device("cpu"))
