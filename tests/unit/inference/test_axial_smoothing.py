from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from bcs.inference.axial_smoothing import SMOOTHED_MAPS, smooth_along_axis
from tests.support.phantoms import get_phantom


@pytest.mark.parametrize("seed", range(5))
def test_even_spacing_matches_scipy(seed):
    rng = np.random.default_rng(seed)
    step_mm, sigma_mm = rng.uniform(0.5, 4), rng.uniform(1, 3)
    values = rng.integers(256, size=(100, 4, 5), dtype=np.uint8)
    radius = int(3 * sigma_mm / step_mm)
    expected = ndimage.gaussian_filter1d(values / 1.0, sigma_mm / step_mm, axis=0, radius=radius)
    actual = smooth_along_axis(values, -step_mm * np.arange(100), sigma_mm)
    assert np.abs(actual - expected)[radius : 100 - radius].max() <= 0.51


def test_smoothing_neither_crosses_a_gap_nor_attenuates_the_end_slices():
    values = np.repeat(np.array([255, 0], np.uint8), 4)[:, None, None]
    depths_mm = np.array([0, 1, 2, 3, 30, 31, 32, 33.0])
    assert np.array_equal(smooth_along_axis(values, depths_mm, 2.0), values)


@pytest.mark.slow
def test_thin_series_smooths_only_the_opacity_and_lung_maps(segmenter):
    thick_scan = get_phantom().scan
    origins = thick_scan.geometry.origins * [1, 1, 0.1]
    thin_scan = replace(thick_scan, geometry=replace(thick_scan.geometry, origins=origins))
    thick, thin = segmenter.segment(thick_scan), segmenter.segment(thin_scan)
    unsmoothed = segmenter.segment(replace(thick_scan, geometry=None))
    for name, stack in unsmoothed.maps.items():
        assert np.array_equal(thick.maps[name].values, stack.values)
        assert np.array_equal(thin.maps[name].values, stack.values) == (name not in SMOOTHED_MAPS)
    indices = range(thin_scan.slice_count)
    probability = np.stack([thin.map("probability", index) for index in indices])
    assert thin.infection.any()
    assert np.array_equal(thin.infection, (probability > 0.5) & thin.lungs)
