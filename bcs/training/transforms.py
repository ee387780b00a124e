"""Random augmentations, each imitating one way in which real scans differ.

The intensity transforms take and return a float32 image in [0, 1], which spans 1500 HU.
The order of the random draws is part of a seeded run's result.
"""

import cv2
import numpy as np
from numpy.random import Generator

from bcs import corruptions


def change_window(image: np.ndarray, random: Generator) -> np.ndarray:
    """Apply a gamma and another lung window, as in an exported image with its own contrast."""
    width, level = random.uniform(0.72, 1.35), 0.5 + random.uniform(-0.12, 0.12)
    gamma = float(np.exp(random.normal(0, 0.12)))
    return corruptions.apply_window(cv2.pow(image, gamma), width=width, level=level)


def change_kernel(image: np.ndarray, random: Generator) -> np.ndarray:
    """Imitate a soft (`amount` < 0) or a sharp (`amount` > 0) reconstruction kernel."""
    sigma = random.uniform(0.7, 1.9)
    amount = random.choice([-1.0, -0.6, 0.7, 1.5]).item()
    return corruptions.apply_unsharp_mask(image, sigma=sigma, amount=amount)


def reduce_resolution(image: np.ndarray, random: Generator) -> np.ndarray:
    """Imitate an image that was downsampled and upsampled again."""
    return corruptions.reduce_resolution(image, scale=random.uniform(0.4, 0.8))


def add_noise(image: np.ndarray, random: Generator) -> np.ndarray:
    """Add spatially correlated noise of up to 60 HU, as in a low-dose scan."""
    noise = random.standard_normal(image.shape, np.float32)
    grain_sigma = random.uniform(0.3, 0.9)
    std = random.uniform(0.005, 0.04)
    return corruptions.add_noise(image, noise, std=std, grain_sigma=grain_sigma)


def add_haze(image: np.ndarray, random: Generator) -> np.ndarray:
    """Add up to 160 HU, most of it posteriorly, as shallow inspiration and gravity do."""
    depth = np.linspace(0, 1, image.shape[0], dtype=np.float32)[:, None]
    return image + random.uniform(0.02, 0.14) * depth ** random.uniform(0, 3) * (1 - image)


def add_motion(image: np.ndarray, random: Generator) -> np.ndarray:
    """Convolve with three taps along a line: breathing and heartbeat double the vessels."""
    kernel = np.zeros((7, 7), np.float32)
    row, column = random.integers(-3, 4, 2)
    ghost_weight = random.uniform(0.15, 0.33)
    kernel[3, 3] = 1 - 2 * ghost_weight
    kernel[3 + row, 3 + column] += ghost_weight
    kernel[3 - row, 3 - column] += ghost_weight
    return cv2.filter2D(image, -1, kernel)


def compress_jpeg(image: np.ndarray, random: Generator) -> np.ndarray:
    compressed = corruptions.compress_jpeg(_to_uint8(image), quality=int(random.integers(40, 90)))
    return compressed.astype(np.float32) / 255


# Each transform with its probability, in the order of application.
INTENSITY_TRANSFORMS = (
    (change_window, 0.75),
    (add_haze, 0.3),
    (add_motion, 0.12),
    (change_kernel, 0.4),
    (add_noise, 0.35),
    (reduce_resolution, 0.08),
    (compress_jpeg, 0.1),
)


def augment_intensity(image: np.ndarray, random: Generator) -> np.ndarray:
    """Apply a random subset of `INTENSITY_TRANSFORMS` to a uint8 image."""
    image = image.astype(np.float32) / 255
    for transform, probability in INTENSITY_TRANSFORMS:
        if random.random() < probability:
            image = transform(image, random)
    return _to_uint8(image)


def create_elastic_grid(matrix: np.ndarray, size: int, random: Generator) -> np.ndarray:
    """Return a `cv2.remap` grid: a smooth random displacement, then the inverse of `matrix`."""
    knots = random.normal(0, size * random.uniform(0, 0.022), (5, 5, 2)).astype(np.float32)
    grid: np.ndarray = cv2.resize(knots, (size, size), interpolation=cv2.INTER_CUBIC)
    grid[..., 0] += np.arange(size, dtype=np.float32)
    grid[..., 1] += np.arange(size, dtype=np.float32)[:, None]
    return cv2.transform(grid, cv2.invertAffineTransform(matrix))


def _to_uint8(image: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(image.clip(0, 1), alpha=255)
