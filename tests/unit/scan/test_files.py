"""Listing directories, and pairing detached headers with their data files."""

import numpy as np
import pytest

import bcs
from tests.support.file_writers import write_itk_image
from tests.support.phantoms import create_dicom_slice, get_phantom, write_dicom


def test_symlinks_are_followed_once_and_never_to_an_ancestor(tmp_path):
    for name in ("linked", "unselected"):
        write_dicom(create_dicom_slice(PatientID=name), tmp_path / name / "x.dcm")
    (tmp_path / "cohort").mkdir()
    for name, target in (("a", "linked"), ("b", "linked"), ("up", "."), ("loop", "cohort")):
        (tmp_path / "cohort" / name).symlink_to(tmp_path / target)
    found = bcs.find_scans(tmp_path / "cohort")
    assert [candidate.name for candidate in found.candidates] == ["a/x.dcm"]
    assert not found.skipped_messages


@pytest.mark.parametrize("header, data", [("mhd", "raw"), ("nhdr", "raw"), ("hdr", "img")])
def test_either_file_of_a_pair_opens_the_volume(header, data, tmp_path):
    path = write_itk_image(tmp_path / f"x.{header}")
    for input_path in (path, path.with_suffix(f".{data}")):
        found = bcs.find_scans(input_path)
        assert np.array_equal(found.read(found.likeliest).pixels, get_phantom().scan.pixels)
        assert [file.name for file in found.likeliest.files] == [path.name, f"x.{data}"]


@pytest.mark.parametrize("extension", ["mhd", "nhdr"])
@pytest.mark.parametrize("data_name", ["../x.raw", "{directory}/x.raw", "sub/../../x.raw"])
def test_header_cannot_reference_a_file_outside_its_input(extension, data_name, tmp_path):
    text = write_itk_image(tmp_path / f"x.{extension}").read_text()
    path = tmp_path / "input" / f"x.{extension}"
    (path.parent / "sub").mkdir(parents=True)
    path.write_text(text.replace("x.raw", data_name.format(directory=tmp_path)))
    for input_path in (path, path.parent):
        with pytest.raises(bcs.BcsError, match="data file is not in this input"):
            bcs.read_scan(input_path)
