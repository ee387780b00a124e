"""A Scan built from an array of any numeric dtype gives the measurements of an int16 scan."""

from dataclasses import replace

import numpy as np
import pytest

from bcs import Scan
from tests.support.phantoms import MIDDLE_SLICE_INDEX, get_phantom


@pytest.fixture(scope="module")
def baseline(segmenter):
    return segmenter.segment(get_phantom().scan.extract_slice(MIDDLE_SLICE_INDEX))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32", "int64", ">i2"])
def test_measurements_do_not_depend_on_the_dtype(dtype, baseline, segmenter):
    result = segmenter.segment(replace(baseline.scan, pixels=baseline.scan.pixels.astype(dtype)))
    assert baseline.infection.any()
    assert (result.measurements, result.regions) == (baseline.measurements, baseline.regions)


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([np.nan, np.inf, -np.inf, -600.6], "float32", [-1024, -1024, -1024, -601]),
        ([60000, -60000], "float16", [32767, -32768]),
        ([1e300], "float64", [32767]),
        ([2**64 - 1, 7], "uint64", [32767, 7]),
        ([-5], "int8", [-5]),
    ],
)
def test_values_are_rounded_and_saturated_and_nan_is_air(values, dtype, expected):
    pixels = np.array([[values]], dtype)
    original = pixels.copy()
    scan = Scan("", pixels)
    assert scan.pixels.dtype == np.int16 and scan.pixels.ravel().tolist() == expected
    assert np.array_equal(pixels, original, equal_nan=True)
