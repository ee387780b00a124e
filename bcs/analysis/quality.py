"""Detect scans that cannot be measured, so that they are never reported as 0% involvement."""

import cv2
import numpy as np

from bcs.analysis.maps import MapStack
from bcs.scan.hounsfield import check_hounsfield, check_soft_tissue
from bcs.scan.scan import Scan
from bcs.thresholding import apply_threshold

MIN_LUNG_FRACTION = 0.004  # of the lung crop, on the slice with the most lung
MAX_BLACK_LEVEL, MIN_WALL_LEVEL = 4, 150  # uint8 values of a windowed image
MIN_TEXTURE_VALUE_COUNT = 20
NO_LUNG = "No lung found, so nothing is segmented and there is no percentage."
LUNG_WINDOW_ADVICE = "a lung window is needed: save the image again at about W 1500, L −600."
BODY_MASKED = (
    "The body around the lungs is masked out, and the model needs it, so nothing is segmented; "
    "use the original CT."
)


def check_measurable(scan: Scan, lung_map: MapStack, is_chest: bool) -> str | None:
    """Return the warning that says why `scan` cannot be measured, or None if it can."""
    if not scan.is_windowed and (evidence := check_hounsfield(scan.pixels)):
        return (
            f"The stored values are not Hounsfield units ({evidence}), so no lung is found and "
            "nothing is segmented; export the CT again with its rescale slope and intercept."
        )
    lung_fractions = apply_threshold(lung_map.values).mean(axis=(1, 2))
    index = int(lung_fractions.argmax())
    plane = scan.pixels[index][lung_map.box.window]
    lung, wall = sample_lung_and_wall(plane, apply_threshold(lung_map.resize_to_box(index)))
    has_lung = is_chest and lung_fractions[index] >= MIN_LUNG_FRACTION and len(lung) and len(wall)
    if has_lung and is_body_masked(lung, wall, MIN_WALL_LEVEL if scan.is_windowed else 0):
        return BODY_MASKED
    if not scan.is_windowed and (evidence := check_soft_tissue(scan.pixels)):
        return (
            f"The stored values are not the Hounsfield units of a whole body ({evidence}), so "
            "nothing is segmented. They were rescaled, or the body was masked out; "
            "use the original CT."
        )
    if not has_lung:
        if scan.is_windowed:
            return f"{NO_LUNG} If this is a chest, {LUNG_WINDOW_ADVICE}"
        return NO_LUNG
    if scan.is_windowed and (
        np.median(lung) <= MAX_BLACK_LEVEL or np.median(wall) < MIN_WALL_LEVEL
    ):
        return f"This image is too dark to show opacity, so {LUNG_WINDOW_ADVICE}"
    return None


def sample_lung_and_wall(plane: np.ndarray, lungs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the values of `plane` in `lungs`, and those in a band around them."""
    radius = max(min(plane.shape) // 25, 2)
    band = cv2.dilate(lungs.astype(np.uint8), np.ones((2 * radius + 1,) * 2, np.uint8)) > lungs
    return plane[lungs], plane[band]


def is_body_masked(lung: np.ndarray, wall: np.ndarray, max_fill_value: int) -> bool:
    """Whether textured lungs lie in a constant fill, where a chest wall should be."""
    values, counts = np.unique(wall, return_counts=True)
    is_filled = counts.max() > len(wall) / 2 and values[counts.argmax()] <= max_fill_value
    return bool(is_filled and len(np.unique(lung)) > MIN_TEXTURE_VALUE_COUNT)
