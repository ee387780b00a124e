"""A volume file without an orientation gives the same mask at any quarter turn."""

import nibabel
import numpy as np
import pytest

import bcs
from tests.support.phantoms import PIXEL_SPACING_MM, SLICE_SPACING_MM, get_phantom, write_nifti


def segment_rotated_volume(segmenter, turn_count, directory):
    """Return the opacity mask, rotated back. The slices are not square and not centered."""
    pixels = np.rot90(get_phantom().scan.pixels[::4, 16:, 4:], turn_count, (1, 2))
    affine = np.diag([PIXEL_SPACING_MM, PIXEL_SPACING_MM, 4 * SLICE_SPACING_MM, 1])
    image = nibabel.Nifti1Image(np.flip(pixels).T, affine)
    result = segmenter.segment(bcs.read_scan(write_nifti(image, directory / "x.nii")))
    assert np.array_equal(result.scan.pixels, pixels) and not result.has_sides
    return np.rot90(result.infection, -turn_count, (1, 2))


@pytest.fixture(scope="module")
def segmenter():
    return bcs.Segmenter(device="cpu")


@pytest.fixture(scope="module")
def upright_mask(segmenter, tmp_path_factory):
    return segment_rotated_volume(segmenter, 0, tmp_path_factory.mktemp("upright"))


@pytest.mark.parametrize("turn_count", [1, 2, 3])
def test_rotated_volume_gives_the_upright_mask(segmenter, upright_mask, turn_count, tmp_path):
    mask = segment_rotated_volume(segmenter, turn_count, tmp_path)
    assert upright_mask.any()
    assert (mask != upright_mask).sum() < 0.002 * upright_mask.sum()
