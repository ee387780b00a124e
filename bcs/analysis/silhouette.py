"""Coarse masks of the body and the lungs, from which rotation and field of view are inferred."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from bcs.analysis.maps import MapStack
from bcs.preprocessing import resize, to_windowed_image
from bcs.scan.scan import Scan
from bcs.thresholding import apply_threshold

GRID_SIZE = 128  # cells along the longer side of the lung crop
MAX_SAMPLE_COUNT = 7
MIN_LUNG_FRACTION = 0.1  # of all lung, on each side of a gap
MAX_GAP_RATIO = 0.4


class Gap(NamedTuple):
    """A straight line between two masses of lung."""

    degrees: float  # from vertical
    column: float  # where it crosses the row of the lungs' centroid
    ratio: float  # the lung that it crosses, over the thickness of the thinner mass


class Axis(NamedTuple):
    degrees: float  # from horizontal, in [-90, 90]
    elongation: float  # the ratio of the standard deviations along and across it


@dataclass(frozen=True, eq=False)
class Silhouette:
    """The slices with the most lung, in square cells. Masks are (samples, rows, columns)."""

    indices: np.ndarray
    lung: np.ndarray
    body: np.ndarray  # includes `lung`
    scale: float  # cells per column of the scan

    @classmethod
    def from_scan(cls, scan: Scan, lung_map: MapStack) -> Silhouette:
        """`lung_map` must hold some lung."""
        areas = np.count_nonzero(apply_threshold(lung_map.values), axis=(1, 2))
        indices = np.flatnonzero(areas >= 0.6 * areas.max())
        count = min(len(indices), MAX_SAMPLE_COUNT)
        indices = indices[((np.arange(count) + 0.5) * len(indices) / count).astype(int)]
        rows, columns = scan.pixels.shape[1:]
        scale = GRID_SIZE / max(lung_map.box.rows * scan.pixel_aspect, lung_map.box.columns)
        shape = (
            int(np.clip(rows * scan.pixel_aspect * scale, 1, 1024)),
            int(np.clip(columns * scale, 1, 1024)),
        )
        lungs, bodies = [], []
        for index in indices.tolist():
            coverage = resize(lung_map.resize_to_slice(index, scan.pixels.shape), shape)
            lung = coverage >= min(coverage.max(), 128)  # never empty, however thin the lung
            tissue = apply_threshold(resize(to_windowed_image(scan.pixels[index]), shape))
            lungs.append(lung)
            bodies.append(_find_body(tissue, lung))
        return cls(indices, np.stack(lungs), np.stack(bodies), shape[1] / columns)

    @cached_property
    def lung_axis(self) -> Axis:
        return _get_principal_axis(self.lung)

    @cached_property
    def body_axis(self) -> Axis:
        return _get_principal_axis(self.body)

    @cached_property
    def lung_centroid_row(self) -> float:
        return float(np.nonzero(self.lung)[1].mean())

    @cached_property
    def lung_bounds(self) -> tuple[int, int, int, int]:
        """Left, top, width and height."""
        return _get_bounds(self.lung)

    @cached_property
    def body_bounds(self) -> tuple[int, int, int, int]:
        """Left, top, width and height."""
        return _get_bounds(self.body)

    def find_gap(self, degrees: float) -> Gap | None:
        """Return the line at `degrees` from vertical that best divides the lung in two, if any."""
        _, rows, columns = np.nonzero(self.lung)
        angle = np.radians(degrees)
        offsets = columns * np.cos(angle) + (rows - self.lung_centroid_row) * np.sin(angle)
        profile = np.bincount(((offsets - offsets.min()) / 2).astype(int)).astype(float)
        before, after = np.maximum.accumulate(profile), np.maximum.accumulate(profile[::-1])[::-1]
        fractions = (profile.cumsum() - profile / 2) / profile.sum()
        is_balanced = abs(fractions - 0.5) <= 0.5 - MIN_LUNG_FRACTION
        ratios = np.where(is_balanced, profile / np.minimum(before, after), 1)
        if ratios.min() > MAX_GAP_RATIO:
            return None
        valley = np.flatnonzero(ratios <= 1.5 * ratios.min())
        offset = offsets.min() + 2 * valley[len(valley) // 2] + 1
        return Gap(degrees, float(offset / np.cos(angle)), float(ratios.min()))


def _find_body(tissue: np.ndarray, lung: np.ndarray) -> np.ndarray:
    """Return the tissue around `lung`. The opening detaches the table and burned-in text."""
    solid = cv2.morphologyEx(
        (tissue | lung).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8)
    )
    count, labels = cv2.connectedComponents(solid, connectivity=4)
    overlap = np.bincount(labels[lung], minlength=count)
    overlap[0] = 0
    return lung | ((labels == overlap.argmax()) & (solid > 0))


def _get_principal_axis(masks: np.ndarray) -> Axis:
    moments = cv2.moments(masks.sum(axis=0, dtype=np.float32))
    mean = (moments["mu20"] + moments["mu02"]) / 2
    deviation = complex((moments["mu20"] - moments["mu02"]) / 2, moments["mu11"])
    elongation = np.sqrt((mean + abs(deviation)) / max(mean - abs(deviation), 1e-9))
    return Axis(float(np.angle(deviation, deg=True)) / 2, float(elongation))


def _get_bounds(masks: np.ndarray) -> tuple[int, int, int, int]:
    left, top, width, height = cv2.boundingRect(masks.any(axis=0).view(np.uint8))
    return left, top, width, height
