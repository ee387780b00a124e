import pytest

import bcs
from tests.support.cli import run_cli


@pytest.mark.parametrize("device", ["gpu", "CUDA", "mps", "cuda:", "cuda:-1", "", None])
def test_unknown_device_is_rejected(device):
    with pytest.raises(bcs.BcsError, match="must be auto, cpu, cuda"):
        bcs.Segmenter(device=device)


@pytest.mark.slow
def test_missing_gpu_is_rejected_by_every_interface(phantom_dataset_directory, tmp_path):
    with pytest.raises(bcs.BcsError, match="CUDA GPU"):
        bcs.Segmenter(device="cuda:63")
    run_directory = tmp_path / "run"
    result = run_cli(
        "train", phantom_dataset_directory, "--out", run_directory, "--device", "cuda:63"
    )
    assert result.exit_code == 2 and "CUDA GPU" in result.stderr
    assert not run_directory.exists()
