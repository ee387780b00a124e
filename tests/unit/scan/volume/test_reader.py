"""Reading NIfTI, Analyze, NRRD and MetaImage."""

import itertools

import nibabel
import numpy as np
import pytest

import bcs
from tests.support.phantoms import (
    create_nifti,
    get_phantom,
    write_nifti,
)
from tests.support.scans import assert_matches_phantom_grid


def test_all_48_axis_orders_give_the_same_scan(tmp_path):
    for order in itertools.permutations(["LR", "PA", "IS"]):
        for axis_codes in itertools.product(*order):
            path = write_nifti(create_nifti(axis_codes=axis_codes), tmp_path / "x.nii")
            assert_matches_phantom_grid(bcs.read_scan(path))


def test_mask_is_rejected_as_a_scan(tmp_path):
    path = write_nifti(create_nifti(get_phantom().infection.astype(np.uint8)), tmp_path / "x.nii")
    with pytest.raises(bcs.BcsError, match="is a mask"):
        bcs.read_scan(path)


@pytest.mark.parametrize("affine", [np.eye(4), np.diag([-1, -1, 1, 1]), None])
def test_placeholder_affine_gives_no_scale(affine, tmp_path):
    nibabel.Nifti1Image(get_phantom().scan.pixels.T, affine).to_filename(tmp_path / "x.nii")
    scan = bcs.read_scan(tmp_path / "x.nii")
    assert scan.voxel_ml is None and not scan.sides_known and "placeholder" in scan.warnings[0]


@pytest.mark.parametrize("axis_codes", ["LPS", "LPI"])
def test_windowed_volume_keeps_its_image_numbers(axis_codes, tmp_path):
    hu = get_phantom().scan.pixels
    hu_scan, windowed_scan = (
        bcs.read_scan(write_nifti(create_nifti(pixels, axis_codes), tmp_path / "x.nii"))
        for pixels in (hu, (hu // 6 + 208).clip(0, 255))
    )
    assert windowed_scan.is_windowed
    assert windowed_scan.get_image_number(3) == hu_scan.get_image_number(3)
    assert hu_scan.get_image_number(3) == (13 if axis_codes == "LPS" else 4)
