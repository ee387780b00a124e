"""Binarization of uint8 maps, in which 255 is a probability of 1."""

import numpy as np


def get_threshold_level(threshold: float) -> int:
    """Return the highest uint8 value that is background at `threshold`."""
    return int(255 * threshold)


def apply_threshold(values: np.ndarray, threshold: float = 0.5) -> np.ndarray:
    """Return the boolean mask of the `values` whose probability exceeds `threshold`."""
    return values > get_threshold_level(threshold)
