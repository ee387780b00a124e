import numpy as np
import pytest
from pytest import approx

from bcs import corruptions


@pytest.fixture
def noise():
    values = np.random.default_rng(0).standard_normal((96, 128), np.float32)
    values.flags.writeable = False  # no corruption may modify its input
    return values


def test_window_maps_its_ends_to_0_and_1():
    hu = np.array([-1350.0, -600, 150])
    assert corruptions.apply_window(hu, width=1500, level=-600).tolist() == [0, 0.5, 1]


def test_contrast_is_scaled_about_the_center():
    values = np.array([-600.0, -500, 0])
    assert corruptions.scale_contrast(values, factor=2, center=-500).tolist() == [-700, -500, 500]


def test_unsharp_mask_blurs_below_0_and_sharpens_above(noise):
    softened = corruptions.apply_unsharp_mask(noise, sigma=1.2, amount=-1)
    assert np.allclose(softened, corruptions.apply_blur(noise, sigma=1.2), atol=1e-5)
    assert corruptions.apply_unsharp_mask(noise, sigma=1.2, amount=1.5).std() > 2 * noise.std()


@pytest.mark.parametrize("grain_sigma", [0, 0.8])
def test_noise_has_the_requested_standard_deviation(grain_sigma, noise):
    noisy = corruptions.add_noise(np.ones_like(noise), noise, std=40, grain_sigma=grain_sigma)
    assert noisy.dtype == np.float32 and noisy.std() == approx(40, rel=0.02)


def test_jpeg_error_falls_as_quality_rises(noise):
    image = (128 + 20 * noise).astype(np.uint8)
    low_quality_error, high_quality_error = (
        np.abs(corruptions.compress_jpeg(image, quality=quality) - image.astype(int)).mean()
        for quality in (40, 90)
    )
    assert 0 < high_quality_error < low_quality_error


def test_reduced_resolution_keeps_the_shape_and_removes_detail(noise):
    reduced = corruptions.reduce_resolution(noise, scale=0.5)
    assert reduced.shape == noise.shape and reduced.std() < 0.5 * noise.std()
