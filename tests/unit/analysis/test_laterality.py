"""Rotation, field of view and plane, as inferred from pixels."""

from functools import cache

import cv2
import numpy as np
import pytest
from pytest import approx

from bcs.analysis.laterality import NoSidesCause
from bcs.analysis.lungs import LEFT, RIGHT, UNSIDED
from bcs.datasets.phantom import create_phantom
from bcs.preprocessing import apply_network_window
from bcs.rendering.labels import format_measurement_rows
from tests.support.phantoms import MIDDLE_SLICE_INDEX, get_phantom, get_windowed_slice
from tests.support.synthetic_maps import create_from_masks, get_phantom_volumes

SIDE_BY_COLUMN = np.where(np.arange(256) < 128, RIGHT, LEFT)


@pytest.fixture(scope="module")
def upright_result():
    return create_from_masks(*get_phantom_volumes())


@cache
def get_isotropic_phantom():
    return create_phantom(slice_count=96, image_size=128)


def rotate_volume(volume, degrees):
    matrix = cv2.getRotationMatrix2D((127.5, 127.5), degrees, 1)
    options = {"flags": cv2.INTER_NEAREST, "borderMode": cv2.BORDER_REPLICATE}
    planes = [
        cv2.warpAffine(plane.astype(np.int16), matrix, (256, 256), **options) for plane in volume
    ]
    return np.stack(planes).astype(volume.dtype)


def create_rotated_result(degrees):
    return create_from_masks(*(rotate_volume(volume, degrees) for volume in get_phantom_volumes()))


def assert_totals_only(result, cause):
    assert result.no_sides_cause is cause and cause.value in result.warnings
    assert result.measurements.parts == [] and not result.sides_known
    assert {region.side for region in result.regions} <= {None}
    assert np.array_equal(result.sides, result.lungs * UNSIDED)
    assert [row["Part"] for row in format_measurement_rows(result.measurements)] == ["Both lungs"]


@pytest.mark.parametrize("degrees", [90, -90, 180, 60, -120])
def test_rotated_body_has_totals_only(degrees, upright_result):
    result = create_rotated_result(degrees)
    assert_totals_only(result, NoSidesCause.ROTATED)
    expected = upright_result.measurements.total
    assert result.measurements.total.infection_ml == approx(expected.infection_ml, rel=0.02)


@pytest.mark.parametrize("degrees", [0, 20, -20])
def test_slightly_rotated_body_keeps_its_sides(degrees):
    result = create_rotated_result(degrees)
    expected = rotate_volume(get_phantom().lungs * SIDE_BY_COLUMN, degrees)
    assert result.sides_known and not result.warnings
    assert (result.sides != expected).sum() < 0.002 * result.lungs.sum()


@pytest.mark.parametrize("columns", [slice(128), slice(128, None), slice(30, 125), slice(140)])
def test_field_of_view_on_one_lung_has_totals_only(columns):
    result = create_from_masks(*(volume[:, 50:210, columns] for volume in get_phantom_volumes()))
    assert_totals_only(result, NoSidesCause.ONE_LUNG)


def test_cardiac_field_of_view_keeps_its_sides(upright_result):
    window = np.s_[:, 55:200, 55:200]
    result = create_from_masks(*(volume[window] for volume in get_phantom_volumes()))
    assert np.array_equal(result.sides, upright_result.sides[window])


@pytest.mark.parametrize(("opaque", "expected"), [(slice(128), LEFT), (slice(128, None), RIGHT)])
def test_lung_beside_an_opaque_hemithorax_keeps_its_side(opaque, expected):
    pixels, lungs = get_phantom().scan.pixels.copy(), get_phantom().lungs.copy()
    pixels[..., opaque][lungs[..., opaque]] = 30
    lungs[..., opaque] = False
    assert np.array_equal(create_from_masks(pixels, lungs).sides, lungs * expected)


def test_every_single_slice_keeps_its_sides_from_apex_to_base():
    pixels, lungs, _ = get_phantom_volumes()
    for index in np.flatnonzero(lungs.mean(axis=(1, 2)) > 0.004):
        geometry = get_phantom().scan.extract_slice(index).geometry
        result = create_from_masks(pixels[index, None], lungs[index, None], geometry=geometry)
        assert np.array_equal(result.sides[0], result.lungs[0] * SIDE_BY_COLUMN), index


def test_unknown_orientation_has_totals_only():
    result = create_from_masks(*get_phantom_volumes(), sides_known=False)
    assert_totals_only(result, NoSidesCause.UNKNOWN_ORIENTATION)


def test_2d_image_has_image_sides():
    lungs = get_phantom().lungs[MIDDLE_SLICE_INDEX, None]
    parts = create_from_masks(get_windowed_slice()[None], lungs).measurements.parts
    assert [part.part for part in parts] == ["image left lung", "image right lung"]


@pytest.mark.parametrize(
    ("axis", "index", "cause"),
    [(1, 64, NoSidesCause.CORONAL), (2, 38, NoSidesCause.SAGITTAL_OR_ONE_LUNG)],
)
def test_warning_names_the_plane_of_a_reformatted_image(axis, index, cause):
    phantom = get_isotropic_phantom()
    image = apply_network_window(phantom.scan.pixels.take(index, axis))
    assert_totals_only(create_from_masks(image[None], phantom.lungs.take(index, axis)[None]), cause)
