"""The expected outcomes of the input cases."""

from functools import cache

import numpy as np
from pytest import approx

import bcs
from bcs.analysis.metrics import PixelCounts
from tests.support.phantoms import MIDDLE_SLICE_INDEX, get_phantom, get_windowed_slice
from tests.support.segmentations import get_phantom_segmentation


@cache
def _get_segmenter():
    return bcs.Segmenter(device="cpu")


def segment_slice(pixels):
    return _get_segmenter().segment(bcs.Scan("", pixels[None]))


def assert_matches_phantom(result):
    assert np.array_equal(result.infection, get_phantom_segmentation().infection)
    assert np.array_equal(result.sides, get_phantom_segmentation().sides)
    expected = get_phantom_segmentation().measurements.total
    assert result.measurements.total.infection_ml == approx(expected.infection_ml, rel=0.01)
    assert expected.infection_ml > 100


def assert_matches_phantom_slice(result):
    assert result.infection.any()
    assert np.array_equal(
        result.infection, segment_slice(get_phantom().scan.pixels[MIDDLE_SLICE_INDEX]).infection
    )


def expect_no_measurement(*words):
    def check(result):
        assert result.measurements.total.infected_percent is None
        assert not result.infection.any()
        assert all(word in result.warnings[0].lower() for word in words)

    return check


def expect_error(path, *words):
    """Return a case whose error is one line with the name, `words` and a remedy."""

    def check(error):
        assert isinstance(error, bcs.BcsError)
        assert all(word in str(error) for word in (path.name, *words, ";"))
        assert "\n" not in str(error)

    return path, check


def expect_similar_to_plain_image(undo_transform=lambda mask: mask):
    def check(result):
        expected = segment_slice(get_windowed_slice()).infection[0]
        assert PixelCounts.from_masks(undo_transform(result.infection[0]), expected).dice >= 0.9
        measurement = result.measurements.per_slice[0]
        assert measurement.infection_cm2 is None and result.measurements.histogram is None
        assert {region.side for region in result.regions} == {"image left", "image right"}

    return check


def expect_no_sides(cause):
    def check(result):
        assert not result.scan.sides_known and not result.measurements.parts
        expected_ml = get_phantom_segmentation().measurements.total.lung_ml
        assert result.measurements.total.lung_ml == approx(expected_ml, rel=0.05)
        assert any(cause in warning for warning in result.warnings)

    return check


def expect_no_volumes(cause):
    def check(result):
        assert result.measurements.total.lung_ml is None and result.infection.any()
        assert any(cause in warning for warning in result.warnings)

    return check
