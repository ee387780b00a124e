"""CUDA against the CPU. These tests skip without a GPU."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import bcs
from bcs.analysis.metrics import PixelCounts
from bcs.datasets.phantom import create_phantom
from bcs.network.serialization import build_network
from bcs.training import trainer as trainer_module
from bcs.training.batches import BatchDataset
from bcs.training.distributed import init_distributed
from bcs.training.initialization import create_model_info
from bcs.training.process import train_run
from bcs.training.recipe import load_recipe
from bcs.training.trainer import Trainer
from tests.support.training import create_tiny_run, create_trainer, load_slices, train_until_step

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU"),
]
SMALL_SETTINGS = {"size": 128, "patch": 128, "batch": 8, "epochs": 3}


def test_auto_selects_the_gpu_and_matches_the_cpu():
    scan = create_phantom().scan
    actual, expected = (bcs.Segmenter(device=name).segment(scan) for name in ("auto", "torch-cpu"))
    assert "CUDA" in actual.model.device
    assert PixelCounts.from_masks(actual.infection, expected.infection).dice > 0.98
    assert PixelCounts.from_masks(actual.lungs, expected.lungs).dice > 0.995
    index = scan.slice_count // 2
    for name in expected.maps:
        assert np.abs(actual.map(name, index) - expected.map(name, index)).mean() < 0.005


def test_concurrent_requests_get_their_own_maps():
    backend = bcs.Segmenter(device="cuda:0").backend
    random = np.random.default_rng(0)
    requests = [
        random.integers(256, size=(1, 64, 64 + 32 * (index % 2)), dtype="u1") for index in range(40)
    ]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(backend.run, requests))
    for images, maps in zip(requests, results, strict=True):
        for name, expected in backend.run(images).items():
            assert np.abs(maps[name].astype(int) - expected).max() <= 3


def test_missing_gpu_index_is_rejected():
    with pytest.raises(bcs.BcsError, match="CUDA GPU"):
        bcs.Segmenter(device=f"cuda:{torch.cuda.device_count()}")


@pytest.mark.parametrize("cuda_graph", [False, True])
def test_losses_match_the_cpu(phantom_dataset_directory, cuda_graph):
    changes = {"mixed_precision": False, "cuda_graph": cuda_graph, "learning_rate": 1e-3}
    recipe = load_recipe("lesson").with_changes(SMALL_SETTINGS | changes)
    slices = load_slices(phantom_dataset_directory)
    batches = BatchDataset(slices, recipe)
    network = build_network(create_model_info("", recipe, slices))
    losses = {}
    for device in (torch.device("cpu"), torch.device("cuda")):
        trainer = Trainer(copy.deepcopy(network), recipe, device)
        losses[device.type] = [
            trainer.step(batches[step].to_device(device), 0.5).item() for step in range(5)
        ]
    assert losses["cuda"] == pytest.approx(losses["cpu"], rel=0.02)


def test_step_does_not_synchronize(phantom_dataset_directory):
    recipe = load_recipe("lesson").with_changes(SMALL_SETTINGS)
    slices = load_slices(phantom_dataset_directory)
    device = torch.device("cuda")
    batch = BatchDataset(slices, recipe)[0].to_device(device)
    trainer = create_trainer(recipe, device)
    trainer.step(batch, 0)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = trainer.step(batch, 0)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


def test_half_precision_run_resumes_with_its_gradient_scale(
    phantom_dataset_directory, tmp_path, monkeypatch
):
    monkeypatch.setattr(trainer_module, "get_half_precision_dtype", lambda device: torch.float16)
    run = create_tiny_run(
        tmp_path / "run", phantom_dataset_directory, **SMALL_SETTINGS, mixed_precision=True
    )
    with init_distributed("cuda") as context:
        status = train_until_step(run, 4, context)
        assert status.state == "stopped" and status.device.endswith(", float16")
        assert b"scaler/scale" in run.checkpoint_path.read_bytes()
        assert train_run(run, context).state == "finished"
