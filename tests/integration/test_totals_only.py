"""Rotated and reformatted inputs, from the file to the result."""

import json

import nibabel
import numpy as np
import pydicom
from PIL import Image

import bcs
from bcs.analysis.laterality import NoSidesCause
from bcs.analysis.lungs import UNSIDED
from bcs.preprocessing import apply_network_window
from tests.support.cli import run_cli
from tests.support.paths import get_real_dicom_path
from tests.support.phantoms import create_dicom_slice, get_phantom, write_dicom_series


def test_real_coronal_screenshot_gets_a_warning(segmenter, tmp_path):
    dataset = pydicom.dcmread(get_real_dicom_path("other/coronal.dcm"))
    hu = pydicom.pixels.apply_rescale(dataset.pixel_array, dataset)
    Image.fromarray(apply_network_window(hu)).save(tmp_path / "coronal.png")
    result = segmenter.segment(bcs.read_scan(tmp_path / "coronal.png"))
    assert result.quality_warning or result.no_sides_cause is NoSidesCause.CORONAL


def test_command_writes_totals_only_for_an_undeclared_decubitus(tmp_path):
    pixels = get_phantom().scan.pixels
    series = [create_dicom_slice(index, np.rot90(pixels[index])) for index in range(7, 11)]
    source = write_dicom_series(series, tmp_path / "series")
    completed = run_cli("segment", source, "--out", tmp_path / "out", "--device", "cpu")
    assert completed.exit_code == 0
    (path,) = tmp_path.glob("out/*/result.json")
    record = json.loads(path.read_bytes())
    assert record["parts"] == [] and record["lung_ml"] > 0
    assert NoSidesCause.ROTATED.value in record["warnings"]
    labels = nibabel.load(path.with_name("lungs.nii.gz")).dataobj
    assert np.unique(labels).tolist() == [0, UNSIDED]
