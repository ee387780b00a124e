import shutil
from dataclasses import replace

import msgspec
import pytest

import bcs
from bcs.inference.quantization import export_quantized_model
from bcs.network.config import PRESETS
from bcs.network.model_file import ONNX_NAME, WEIGHTS_NAME, ModelFile


def test_missing_or_damaged_weights_are_an_error_without_fallback(tmp_path):
    with pytest.raises(bcs.BcsError, match=WEIGHTS_NAME):
        bcs.Segmenter(tmp_path)
    (tmp_path / WEIGHTS_NAME).write_bytes(b"cos\nsystem\n(S'false'\ntR.")  # a pickle
    with pytest.raises(bcs.BcsError, match="damaged"):
        bcs.Segmenter(tmp_path)


def test_damaged_onnx_model_is_an_error(tmp_path):
    (tmp_path / WEIGHTS_NAME).write_bytes(ModelFile.open().weights)
    (tmp_path / ONNX_NAME).write_bytes(b"truncated")
    with pytest.raises(bcs.BcsError, match="quantized ONNX model"):
        bcs.Segmenter(tmp_path, "cpu")


def test_onnx_model_of_other_weights_is_ignored(tmp_path):
    model = ModelFile.open()
    shutil.copy(model.onnx_path, tmp_path)
    name = model.info.name.encode()
    (tmp_path / WEIGHTS_NAME).write_bytes(model.weights.replace(name, name.upper(), 1))
    assert bcs.Segmenter(tmp_path, "cpu").backend.description == "CPU (PyTorch)"


@pytest.mark.parametrize(("architecture", "preset"), [("bcs-net", "paper"), ("unet", "compact")])
def test_model_without_the_fine_stage_cannot_be_quantized(architecture, preset):
    model = ModelFile.open()
    info = msgspec.structs.replace(model.info, architecture=architecture, network=PRESETS[preset])
    with pytest.raises(bcs.BcsError, match="cannot be quantized"):
        export_quantized_model(replace(model, info=info), [])
