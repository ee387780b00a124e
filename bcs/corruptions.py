"""Image corruptions, shared by training augmentation, the lesson and the robustness table.

Each function is deterministic, leaves its input unmodified and does not clip. Callers draw the
random parameters, so the order of their draws is theirs to keep.
"""

import cv2
import numpy as np


def apply_window(image: np.ndarray, *, width: float, level: float) -> np.ndarray:
    """Map the interval of `width` around `level` linearly to [0, 1]."""
    return (image - level) / width + 0.5


def scale_contrast(image: np.ndarray, *, factor: float, center: float) -> np.ndarray:
    """Multiply each value's distance from `center` by `factor`."""
    return center + (image - center) * factor


def apply_blur(image: np.ndarray, *, sigma: float) -> np.ndarray:
    """Convolve with a Gaussian of `sigma` pixels."""
    return cv2.GaussianBlur(image, (0, 0), sigma)


def apply_unsharp_mask(image: np.ndarray, *, sigma: float, amount: float) -> np.ndarray:
    """Imitate a soft (`amount` < 0) or sharp reconstruction kernel on a float32 `image`."""
    return image + amount * (image - apply_blur(image, sigma=sigma))


def add_noise(
    image: np.ndarray, noise: np.ndarray, *, std: float, grain_sigma: float = 0.0
) -> np.ndarray:
    """Add standard normal `noise`, correlated over `grain_sigma` pixels and scaled to `std`."""
    if not grain_sigma:
        return image + noise * std
    grain = apply_blur(noise, sigma=grain_sigma)
    return image + grain * (std / float(grain.std()))


def compress_jpeg(image: np.ndarray, *, quality: int) -> np.ndarray:
    """Return the uint8 grayscale `image` after a JPEG round trip at `quality` (0 to 100)."""
    encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))


def reduce_resolution(image: np.ndarray, *, scale: float) -> np.ndarray:
    """Downsample by `scale`, then upsample to the original shape."""
    downsampled = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.resize(downsampled, image.shape[::-1])
