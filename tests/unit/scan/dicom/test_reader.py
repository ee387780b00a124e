"""Reading DICOM frames in the radiological view."""

import itertools

import pytest

import bcs
from tests.support.phantoms import (
    create_dicom_slice,
    create_reoriented_series,
    write_dicom_series,
)
from tests.support.scans import assert_matches_phantom_grid


@pytest.mark.parametrize("layout", list(itertools.product([0, 1], repeat=3)))
def test_all_8_in_plane_layouts_give_the_same_scan(layout, tmp_path):
    assert_matches_phantom_grid(
        bcs.read_scan(write_dicom_series(create_reoriented_series(*layout), tmp_path))
    )


@pytest.mark.parametrize(
    "image_type, description, thickness_mm, is_projection",
    [
        ("DERIVED\\SECONDARY\\AXIAL\\MINIP", "", 1, True),
        ("DERIVED\\PRIMARY\\AXIAL\\CT_SOM5 MIP", "", 1, True),
        ("DERIVED\\PRIMARY\\VOLUME\\MAXIMUM", "", 1, True),
        ("DERIVED\\SECONDARY\\REFORMATTED\\AVERAGE", "", 10, True),
        ("DERIVED\\SECONDARY\\AXIAL", "Ax_MinIP5mm", 5, True),
        ("ORIGINAL\\PRIMARY\\AXIAL", "LUNG MIP", 8, True),
        ("DERIVED\\SECONDARY\\REFORMATTED\\AVERAGE", "Philips lung", 2.5, False),
        ("ORIGINAL\\PRIMARY\\AXIAL", "CHEST WITH MIPS", 1, False),
    ],
)
def test_projection_is_skipped_and_its_source_is_read(
    image_type, description, thickness_mm, is_projection, tmp_path
):
    tags = {"ImageType": image_type, "SeriesDescription": description}
    second_slice = create_dicom_slice(SeriesInstanceUID="1.9", SliceThickness=thickness_mm, **tags)
    found = bcs.find_scans(write_dicom_series([create_dicom_slice(), second_slice], tmp_path))
    assert len(found.candidates) == 2 - is_projection
    assert len(found.skipped_messages) == is_projection
    assert all("intensity projection" in message for message in found.skipped_messages)
