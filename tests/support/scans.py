"""Assertions on what the readers return."""

import numpy as np
from pytest import approx

import bcs
from tests.support.phantoms import get_phantom


def list_slice_counts(path):
    return sorted(candidate.slices for candidate in bcs.find_scans(path).candidates)


def assert_matches_phantom_grid(scan):
    expected = get_phantom().scan
    assert np.array_equal(scan.pixels, expected.pixels)
    for name in ("origins", "row_step", "column_step"):
        assert getattr(scan.geometry, name) == approx(getattr(expected.geometry, name), abs=1e-3)
