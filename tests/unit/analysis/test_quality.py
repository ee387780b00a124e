"""Scans whose values or body are altered are not measured."""

import numpy as np
import pytest

from tests.support.synthetic_maps import create_from_masks, get_phantom_volumes


@pytest.mark.parametrize("gain", [0.55, 0.8, 1.25, 2])
def test_rescaled_values_with_air_at_minus_1000_are_not_measured(gain):
    pixels, lungs, infection = get_phantom_volumes()
    result = create_from_masks((pixels + 1024.0) * gain - 1024, lungs, infection)
    assert result.measurements.total.infected_percent is None and not result.infection.any()
    assert "Hounsfield" in result.warnings[0]


@pytest.mark.parametrize("fill_hu", [-1024, -1000, -2000, 0])
def test_lungs_without_their_body_are_not_measured(fill_hu):
    pixels, lungs, infection = get_phantom_volumes()
    result = create_from_masks(np.where(lungs, pixels, fill_hu), lungs, infection)
    assert result.measurements.total.infected_percent is None and not result.infection.any()
    assert "masked out" in result.warnings[0]


def test_masking_the_table_or_clipping_bone_changes_nothing():
    pixels, lungs, infection = get_phantom_volumes()
    masked = np.where(lungs | (pixels > -120), pixels, -1024).clip(max=250)
    expected = create_from_masks(pixels, lungs, infection).measurements.total
    assert create_from_masks(masked, lungs, infection).measurements.total == expected
