"""Files written by the first release still open, resume and rerun.

The released code writes them during the test, so that no large fixture is committed.
"""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile

import numpy as np
import pytest
import torch

import bcs
from bcs.evaluation.evaluator import Evaluation
from bcs.evaluation.report import create_json_record, render_html
from bcs.network.model_file import ModelFile
from bcs.network.serialization import load_network
from bcs.training.runs import Run
from tests.support.cli import run_cli
from tests.support.paths import REPOSITORY_ROOT
from tests.support.phantoms import (
    MIDDLE_SLICE_INDEX,
    create_dicom_series,
    create_dicom_slice,
    get_phantom,
    write_dicom,
    write_dicom_series,
)
from tests.support.tables import read_summary

pytestmark = pytest.mark.slow

RELEASED_COMMIT = "a5f82d6"
WRITER_SCRIPT = REPOSITORY_ROOT / "tests" / "support" / "write_released_files.py"


def extract_released_source(directory):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    command = ["git", "archive", RELEASED_COMMIT, "bcs", "train/recipes"]
    process = subprocess.run(command, cwd=REPOSITORY_ROOT, capture_output=True)
    if process.returncode:
        pytest.skip(f"commit {RELEASED_COMMIT} is not in this checkout's history")
    with tarfile.open(fileobj=io.BytesIO(process.stdout)) as archive:
        archive.extractall(directory, filter="data")
    # Otherwise the released code would report the installed version.
    metadata_path = directory / "bcs_net_studio-0.1.0.dist-info" / "METADATA"
    metadata_path.parent.mkdir()
    metadata_path.write_text("Name: bcs-net-studio\nVersion: 0.1.0\n")


@pytest.fixture(scope="module")
def released_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("released")
    source_directory = directory / "source"
    extract_released_source(source_directory)
    write_dicom_series(create_dicom_series()[7:10], directory / "inputs" / "series")
    write_dicom(create_dicom_slice(), directory / "inputs" / "slice.dcm")
    variables = {"PYTHONPATH": str(source_directory), "BCS_HOME": str(directory / "home")}
    subprocess.run(
        [sys.executable, "-P", WRITER_SCRIPT, directory],
        cwd=source_directory,
        env=os.environ | variables,
        check=True,
        timeout=300,
    )
    return directory


def read_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.glob("*/*")}


def test_released_model_gives_the_same_logits(released_directory):
    expected = np.load(released_directory / "network_output.npz")
    network = load_network(ModelFile.open(released_directory / "model"))
    with torch.inference_mode():
        logits = network(torch.from_numpy(expected["image"])).infection
    assert np.ptp(expected["logits"]) > 0.001
    np.testing.assert_allclose(logits, expected["logits"], atol=1e-5)


def test_released_onnx_model_matches_its_weights_and_evaluation(released_directory):
    model_directory = released_directory / "source" / "bcs" / "weights"
    scan = get_phantom().scan.extract_slice(MIDDLE_SLICE_INDEX)
    result = bcs.Segmenter(model_directory, "cpu").segment(scan)
    torch_result = bcs.Segmenter(model_directory, "torch-cpu").segment(scan)
    assert result.model.device != torch_result.model.device
    assert result.lungs.any() and (result.lungs == torch_result.lungs).mean() > 0.99
    assert Evaluation.read(model_directory / "evaluation.json").model_sha256 == result.model.sha256


def test_released_run_resumes_from_its_checkpoint(released_directory):
    run = Run(released_directory / "run")
    stopped_status = run.status
    assert stopped_status.state == "stopped" and stopped_status.step > 0
    assert run_cli("resume", run.directory, "--device", "cpu").exit_code == 0
    status = run.status
    assert status.state == "finished" and status.step > stopped_status.step
    assert status.loss[: len(stopped_status.loss)] == stopped_status.loss
    stopped_model = ModelFile.open(released_directory / "model")
    assert ModelFile.open(run.directory).sha256 != stopped_model.sha256


def test_released_evaluation_opens_and_reruns(released_directory):
    evaluation = Evaluation.read(released_directory / "evaluation.json")
    assert b"<table" in render_html([evaluation])
    options = "--model", released_directory / "model", "--device", "cpu", "--json"
    process = run_cli("evaluate", released_directory / "dataset", *options)
    record, expected = json.loads(process.stdout), create_json_record(evaluation)
    for field in ("model", "dataset", "split", "threshold", "patients", "slices"):
        assert record[field] == expected[field]


def test_released_results_are_listed_and_then_recomputed_in_place(released_directory):
    output_directory = released_directory / "results"
    series_path, slice_path = sorted((released_directory / "inputs").iterdir())
    options = "--model", released_directory / "model", "--device", "cpu", "--out", output_directory
    released_files = read_files(output_directory)

    # Another version may measure differently, so its result does not count as done.
    process = run_cli("segment", slice_path, *options, "--csv")
    assert process.exit_code == 0 and "already done" not in process.stdout
    files = read_files(output_directory)
    assert files.keys() == released_files.keys()
    assert {path.parts[0] for path in files if files[path] != released_files[path]} == {"slice"}
    rows = [(row["folder"], row["status"]) for row in read_summary(output_directory)]
    assert rows == [("series", "done"), ("slice", "done")]

    assert run_cli("segment", series_path, slice_path, *options, "--threshold", 0.7).exit_code == 0
    rows = [(row["folder"], row["threshold"]) for row in read_summary(output_directory)]
    assert rows == [("series", "0.7"), ("slice", "0.7")]
