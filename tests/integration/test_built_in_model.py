"""The built-in weights, their quantized ONNX model and their published metrics."""

import json
import os
import platform
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

import bcs
from bcs.analysis.metrics import PixelCounts
from bcs.evaluation.estimates import estimate_metrics
from bcs.evaluation.evaluator import Evaluation
from bcs.inference.backends.onnx_backend import OnnxBackend
from bcs.network.model_file import BUILT_IN_MODEL_DIRECTORY, ONNX_NAME, ModelFile
from bcs.preprocessing import to_network_input
from tests.support.cli import run_cli
from tests.support.paths import get_real_dicom_path
from tests.support.phantoms import (
    MIDDLE_SLICE_INDEX,
    create_dicom_slice,
    get_phantom,
    get_windowed_slice,
    write_dicom,
)
from tests.support.segmentations import get_phantom_segmentation

ONNX_PATH = BUILT_IN_MODEL_DIRECTORY / ONNX_NAME
EVALUATION_PATH = BUILT_IN_MODEL_DIRECTORY / "evaluation.json"


@pytest.fixture(scope="module")
def torch_segmenter():
    return bcs.Segmenter(device="torch-cpu")


def test_onnx_model_and_evaluation_come_from_the_built_in_weights():
    model = ModelFile.open()
    assert OnnxBackend(model).weights_sha256 == model.sha256
    assert Evaluation.read(EVALUATION_PATH).model_sha256 == model.sha256
    assert len(model.weights) + model.onnx_path.stat().st_size < 40e6


@pytest.mark.slow
def test_onnx_model_matches_pytorch_on_every_map(torch_segmenter):
    expected, actual = torch_segmenter.segment(get_phantom().scan), get_phantom_segmentation()
    assert "8-bit" in actual.model.device and "PyTorch" in expected.model.device
    assert set(expected.maps) == set(actual.maps) and len(expected.maps) == 7
    assert PixelCounts.from_masks(actual.infection, expected.infection).dice > 0.95
    for name in expected.maps:
        error = expected.map(name, MIDDLE_SLICE_INDEX) - actual.map(name, MIDDLE_SLICE_INDEX)
        assert np.abs(error).mean() < 0.01


def test_no_pair_of_weights_can_saturate_16_bits():
    kernels = [
        onnx.numpy_helper.to_array(tensor).astype(int)
        for tensor in onnx.load(ONNX_PATH).graph.initializer
        if tensor.data_type == onnx.TensorProto.INT8 and len(tensor.dims) == 4
    ]
    assert len(kernels) > 40
    assert 2 * 255 * max(np.abs(kernel).max() for kernel in kernels) <= 2**15 - 1


@pytest.mark.slow
def test_onnx_model_is_correct_on_a_cpu_without_vnni(segmenter, torch_segmenter, tmp_path):
    if platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"):
        pytest.skip("restricting the instruction set needs qemu-x86_64")
    images = get_windowed_slice()[None, 64:192:2, 32:224:2]
    np.save(tmp_path / "in.npy", to_network_input(images))
    script = (
        "import sys, numpy, onnxruntime; session = onnxruntime.InferenceSession(sys.argv[1]);"
        "numpy.save('out.npy', session.run(['lung'], {'image': numpy.load('in.npy')})[0])"
    )
    command = ["qemu-x86_64", "-cpu", "Haswell", sys.executable, "-c", script, ONNX_PATH]
    environment = {**os.environ, "ORT_DISABLE_TELEMETRY": "1"}
    subprocess.run(command, cwd=tmp_path, check=True, env=environment)
    expected = torch_segmenter.backend.run(images)["lung"]
    emulated = np.load(tmp_path / "out.npy").astype(int)
    assert np.abs(emulated - segmenter.backend.run(images)["lung"]).mean() < 1
    assert np.abs(emulated - expected).mean() < 8 and expected.max() > 200


def test_cpu_inference_imports_no_torch_and_disables_telemetry(tmp_path):
    script = (
        "import os, sys, bcs; bcs.Segmenter(device='cpu').segment(bcs.read_scan(sys.argv[1]));"
        "from bcs.inference.backends.devices import has_nvidia_gpu; has_nvidia_gpu();"
        "print({'torch', 'timm', 'streamlit'} & set(sys.modules),"
        "os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    path = write_dicom(create_dicom_slice(), tmp_path / "slice.dcm")
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "set() 1\n"


def test_phantom_is_segmented():
    result, phantom = get_phantom_segmentation(), get_phantom()
    assert PixelCounts.from_masks(result.infection, phantom.infection).dice > 0.75
    assert PixelCounts.from_masks(result.lungs, phantom.lungs).dice > 0.93


def test_real_slice_with_extensive_opacity_has_high_involvement(segmenter):
    result = segmenter.segment(bcs.read_scan(get_real_dicom_path("covid-slices/A046441.dcm")))
    assert result.measurements.total.infected_percent > 50


@pytest.mark.slow
def test_published_metrics_match_the_evaluate_command(real_data_directory):
    completed = run_cli("evaluate", real_data_directory / "covid-ct", "--json", "--device", "cpu")
    measured = json.loads(completed.stdout)
    assert (measured["patients"], measured["slices"], measured["warnings"]) == (56, 442, [])
    minimums = {"patient_dice": 0.81, "lung_dice": 0.96, "boundary_f": 0.65, "attention_auc": 0.9}
    published = estimate_metrics(Evaluation.read(EVALUATION_PATH))
    for name, minimum in minimums.items():
        assert measured[name] >= minimum
        assert measured[name] == pytest.approx(published[name].value, abs=0.003)
