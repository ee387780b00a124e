"""Positive samples that the labelled scans lack: dense lesions, and lesions in other lungs."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from bcs.training.source_slice import SourceSlice, get_bounding_window

MIN_DONOR_PIXELS = 40
DONOR_MARGIN = 10
# As a fraction of the range from aerated lung to soft tissue: about 100 HU.
MIN_MEAN_DENSITY = 0.11
SUBPLEURAL_PROBABILITY = 0.65


def consolidate_lesions(source: SourceSlice, random: Generator) -> SourceSlice:
    """Raise the labelled lesions towards soft-tissue density, keeping air bronchograms."""
    if not source.infection.any():
        return source
    window = get_bounding_window(source.infection)
    region = source.image[window].astype(np.float32)
    smooth = _blur_plane(region, 1.2)
    airway_level = np.percentile(smooth[source.infection[window] > 0], random.uniform(0, 6))
    strength = cv2.resize(random.normal(1, 0.3, (5, 5)).astype(np.float32), region.shape[::-1])
    alpha = _blur_plane(
        _dilate_mask(source.infection[window] > 0, 3), random.uniform(0.8, 1.8)
    ) * strength.clip(0, 1)
    alpha *= ((smooth - airway_level) / 12 + 0.5).clip(0, 1)
    target = source.tissue_level + random.uniform(-5, 2) + 0.3 * (region - smooth).clip(-10, 10)
    image = source.image.copy()
    image[window] = cv2.convertScaleAbs(region + alpha * np.maximum(target - region, 0))
    return source._replace(image=image)


def transplant_lesion(host: SourceSlice, donor: SourceSlice, random: Generator) -> SourceSlice:
    """Add one of `donor`'s lesions to `host`'s lung, rotated, rescaled and with another density.

    A lesion is transferred as the fraction of air that it replaces, so the host's vessels and
    noise remain visible through it.
    """
    lesion = _extract_lesion(donor, random)
    center = _choose_center(host, random)
    if lesion is None or center is None or host.lungs is None:
        return host
    density, mask = lesion
    scale = host.box_side / donor.box_side * math.exp(random.uniform(-0.9, 0.25))
    scale = max(scale, 7 / math.sqrt(float(mask.sum())))
    radius = math.ceil(scale * math.hypot(*mask.shape) / 2)
    top, left = np.maximum(center - radius, 0)
    window = np.s_[top : center[0] + radius, left : center[1] + radius]
    region = host.image[window].astype(np.float32)
    donor_center = mask.shape[1] / 2, mask.shape[0] / 2
    matrix = cv2.getRotationMatrix2D(donor_center, random.uniform(0, 360), scale)
    matrix[:, 2] += np.array([center[1] - left, center[0] - top]) - donor_center
    density = _blur_plane(density, max(0.4 / scale, 0.5))
    density, mask = (cv2.warpAffine(plane, matrix, region.shape[::-1]) for plane in (density, mask))

    lungs = host.lungs[window] > 0
    label = (mask > 0.5) & lungs
    if label.sum() < MIN_DONOR_PIXELS / 2:
        return host
    mean_density = max(float(density[label].mean()), 0.01)
    gain = max(random.uniform(0.5, 1.25), MIN_MEAN_DENSITY / mean_density)
    density = (density * gain).clip(0, 1) * _blur_plane(_dilate_mask(lungs, 5), 1.0)
    headroom = np.maximum(host.tissue_level - _blur_plane(region, 0.8), 0)
    image, infection = host.image.copy(), host.infection.copy()
    image[window] = cv2.convertScaleAbs(region + density * headroom)
    infection[window][label] = 255
    return host._replace(image=image, infection=infection)


def _extract_lesion(donor: SourceSlice, random: Generator) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the density and the mask of one connected component, cropped with a margin."""
    contours = cv2.findContours(donor.infection, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    areas = np.array([cv2.contourArea(contour) for contour in contours])
    weights = (areas >= MIN_DONOR_PIXELS) * areas**0.3
    if not weights.any():
        return None
    contour = contours[random.choice(len(areas), p=weights / weights.sum())]
    left, top, columns, rows = cv2.boundingRect(contour)
    window = np.s_[top : top + rows, left : left + columns]
    component = np.zeros((rows, columns), np.uint8)
    cv2.drawContours(component, [contour], 0, (1,), cv2.FILLED, offset=(-left, -top))
    mask = np.pad(component & donor.infection[window], DONOR_MARGIN).astype(np.float32)
    contrast = max(donor.tissue_level - donor.aerated_level, 1)
    density = (donor.image[window].astype(np.float32) - donor.aerated_level) / contrast
    density = np.pad(density.clip(0, 1), DONOR_MARGIN)
    # Extrapolate from the interior: a subpleural lesion's rim contains chest wall.
    interior = cv2.erode(mask, np.ones((3, 3), np.uint8))
    extrapolated = _blur_plane(density * interior, 2.5) / (_blur_plane(interior, 2.5) + 1e-3)
    feather = _blur_plane(mask, random.uniform(0.8, 3.0))
    return np.where(interior > 0, density, extrapolated) * feather, mask


def _choose_center(host: SourceSlice, random: Generator) -> np.ndarray | None:
    if host.lungs is None:
        return None
    depth = cv2.distanceTransform(np.ascontiguousarray(host.lungs[::4, ::4]), cv2.DIST_L2, 3)
    max_depth = 3 if random.random() < SUBPLEURAL_PROBABILITY else np.inf
    candidates = np.argwhere((depth > 0) & (depth <= max_depth))
    return 4 * candidates[random.integers(len(candidates))] if len(candidates) else None


def _blur_plane(plane: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(plane, (0, 0), sigma)


def _dilate_mask(mask: np.ndarray, side: int) -> np.ndarray:
    return cv2.dilate(mask.astype(np.float32), np.ones((side, side), np.uint8))
