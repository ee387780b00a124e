from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import bcs
from bcs.inference.backends.torch_backend import NonFiniteOutputError
from bcs.inference.quantization import export_quantized_model
from bcs.network.model_file import ModelFile
from bcs.network.serialization import load_network, save_network
from tests.support.phantoms import MIDDLE_SLICE_INDEX, get_phantom


def test_non_finite_output_is_an_error_and_not_an_empty_mask(tmp_path):
    model = ModelFile.open()
    network = load_network(model)
    with torch.no_grad():
        network.fine.head.bias[0] = float("nan")
    save_network(network, model.info, tmp_path)
    with pytest.raises(NonFiniteOutputError):
        bcs.Segmenter(tmp_path, "cpu").segment(get_phantom().scan.extract_slice(MIDDLE_SLICE_INDEX))
    with pytest.raises(NonFiniteOutputError):
        export_quantized_model(ModelFile.open(tmp_path), [np.zeros((64, 64), np.uint8)])


def test_concurrent_requests_are_batched_and_get_their_own_maps():
    backend = bcs.Segmenter(device="torch-cpu").backend
    batch_sizes = []
    backend.network.register_forward_pre_hook(lambda _, inputs: batch_sizes.append(len(inputs[0])))
    rng = np.random.default_rng(0)
    requests = [rng.integers(256, size=(1, 64, width), dtype=np.uint8) for width in (64, 96) * 12]
    with ThreadPoolExecutor(12) as pool:
        results = list(pool.map(backend.run, requests))
    assert 1 < max(batch_sizes) <= backend.batch_size
    for images, maps in zip(requests, results, strict=True):
        for name, expected in backend.run(images).items():
            assert np.abs(maps[name].astype(int) - expected).max() <= 1
