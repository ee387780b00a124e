"""Exported masks read back unchanged, and other tools place them correctly."""

import gzip

import nibabel
import numpy as np
import pytest
import SimpleITK

import bcs
from bcs.export.dicom_seg import encode_seg
from bcs.export.masks import encode_mask_nifti
from bcs.scan.files import File, list_files
from bcs.scan.mask import read_labels_on_scan, read_opacity_mask
from tests.support.file_writers import create_itk_image, write_itk_image
from tests.support.phantoms import (
    PIXEL_SPACING_MM,
    create_dicom_series,
    create_reoriented_series,
    write_dicom_series,
)


def test_exported_seg_reads_back_as_its_opacity(segmenter, tmp_path):
    scan = bcs.read_scan(write_dicom_series(create_reoriented_series(True, False, True), tmp_path))
    result = segmenter.segment(scan)
    file = File.from_bytes("m.dcm.gz", gzip.compress(encode_seg(result)))
    assert np.array_equal(read_opacity_mask(file, scan), result.infection)
    expected = np.where(result.infection, 1, (result.sides + 1) * result.lungs)
    assert np.array_equal(read_labels_on_scan(file, scan), expected)


@pytest.mark.parametrize(
    "steps_mm", [[2, 3, 3, 2] * 4, [5] * 8 + [7] * 8, [5] * 6 + [10] + [5] * 9]
)
def test_exported_seg_reads_back_when_the_step_varies(steps_mm, segmenter, tmp_path):
    series = create_dicom_series()
    for dataset, depth in zip(series, -np.cumsum(steps_mm), strict=True):
        dataset.ImagePositionPatient[2] = depth
    result = segmenter.segment(bcs.read_scan(write_dicom_series(series, tmp_path)))
    file = File.from_bytes("m.dcm", encode_seg(result))
    assert np.array_equal(read_opacity_mask(file, result.scan), result.infection)


@pytest.mark.parametrize("name", ["x.nrrd", "x.mha", "x.hdr"])
def test_exported_mask_has_the_grid_of_its_volume(name, segmenter, tmp_path):
    source = SimpleITK.DICOMOrient(create_itk_image(), "ASR")
    result = segmenter.segment(bcs.read_scan(write_itk_image(tmp_path / name, source)))
    (tmp_path / "m.nii.gz").write_bytes(encode_mask_nifti(result, result.infection))
    mask = SimpleITK.ReadImage(tmp_path / "m.nii.gz")
    for getter in ("GetSize", "GetOrigin", "GetSpacing", "GetDirection"):
        assert getattr(mask, getter)() == pytest.approx(getattr(source, getter)(), abs=1e-4)
    in_view = SimpleITK.GetArrayFromImage(SimpleITK.DICOMOrient(mask, "LPI"))
    assert result.infection.any() and np.array_equal(in_view, result.infection)


@pytest.mark.parametrize("tilt_degrees", [0.05, 0.3, 1, 10, -25])
def test_no_reader_shifts_the_mask_of_a_tilted_series(tilt_degrees, segmenter, tmp_path):
    cosine, sine = np.cos(np.radians(tilt_degrees)), np.sin(np.radians(tilt_degrees))
    series = create_dicom_series(
        ImageOrientationPatient=np.round([1, 0, 0, 0, cosine, -sine], 6).tolist()
    )
    result = segmenter.segment(bcs.read_scan(write_dicom_series(series, tmp_path / "ct")))
    path = tmp_path / "m.nii.gz"
    path.write_bytes(encode_mask_nifti(result, result.infection))
    assert np.array_equal(read_opacity_mask(list_files(path)[0], result.scan), result.infection)
    expected = series[0].ImagePositionPatient  # of the last plane, where a shift is largest
    assert (nibabel.load(path).affine @ [0, 0, 15, 1])[:3] * [-1, -1, 1] == pytest.approx(
        expected, abs=0.01
    )
    try:
        position = SimpleITK.ReadImage(path).TransformIndexToPhysicalPoint((0, 0, 15))
    except RuntimeError:
        assert abs(tilt_degrees) > 0.1
    else:
        assert position == pytest.approx(expected, abs=PIXEL_SPACING_MM / 2)
