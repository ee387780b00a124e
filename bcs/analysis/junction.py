"""The boundary between the right and the left lung: a minimum-cost path down each slice.

The path runs freely through the mediastinum. Where the lungs touch, it follows the junction line,
which is a thin ridge of higher density.
"""

from typing import NamedTuple

import cv2
import numpy as np

from bcs.preprocessing import to_windowed_image

SEARCH_FRACTION = 0.22  # of the lungs' width, on each side of the midline
STEPS = np.array([0, -1, 1, -2, 2])  # columns per row
RIDGE_CONTRAST = 20  # 8-bit levels, or about 120 HU
# Costs are relative to crossing one pixel of plain lung.
RIDGE_COST, OFFSET_COST = 0.1, 0.03  # the second at the edge of the search
CHUNK_SIZE = 64  # slices per vectorized search


class Midline(NamedTuple):
    """The straight line `column + slope * row`, in the scan's pixels."""

    column: float
    slope: float


def find_boundary(pixels: np.ndarray, lung: np.ndarray, midline: Midline) -> np.ndarray:
    """Return (slices, rows): the first column of the lung on the viewer's right.

    `lung` is a uint8 mask shaped like `pixels`.
    """
    slice_count, row_count, column_count = lung.shape
    columns = np.rint(midline.column + midline.slope * np.arange(row_count))
    line: np.ndarray = columns.clip(0, column_count - 1).astype(np.int16)
    boundary = np.tile(line, (slice_count, 1))
    crossed = np.flatnonzero(lung[:, np.arange(row_count), line].any(axis=1))
    if not len(crossed):
        return boundary
    _, top, width, height = cv2.boundingRect(lung.max(axis=0))
    rows, search_radius = slice(top, top + height), max(round(SEARCH_FRACTION * width), 1)
    start = max(int(line[rows].min()) - search_radius, 0)
    stop = min(int(line[rows].max()) + search_radius + 1, column_count)
    offset_cost = abs(np.arange(start, stop) - line[rows, None]) * (OFFSET_COST / search_radius)
    kernel = np.ones((1, max(width // 80, 2) * 2 + 1), np.uint8)
    for chunk_start in range(0, len(crossed), CHUNK_SIZE):
        indices = crossed[chunk_start : chunk_start + CHUNK_SIZE]
        cost = np.empty((height, len(indices), stop - start), np.float32)
        for position, index in enumerate(indices):
            window = index, rows, slice(start, stop)
            cost[:, position] = _get_crossing_cost(pixels[window], kernel) * lung[window]
        cost += offset_cost[:, None].astype(np.float32)
        boundary[indices, rows] = start + _find_minimum_cost_paths(cost).T
    return boundary


def _get_crossing_cost(plane: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    ridge = cv2.morphologyEx(cv2.blur(to_windowed_image(plane), (3, 3)), cv2.MORPH_TOPHAT, kernel)
    return 1 - np.minimum(ridge, RIDGE_CONTRAST) * np.float32((1 - RIDGE_COST) / RIDGE_CONTRAST)


def _find_minimum_cost_paths(cost: np.ndarray) -> np.ndarray:
    """Return (rows, slices) paths down `cost` (rows, slices, columns), a cost per unit length."""
    row_count, slice_count, column_count = cost.shape
    lengths = np.hypot(1, STEPS, dtype=np.float32)
    total = cost.copy()
    for row in range(1, row_count):
        previous, best = total[row - 1], total[row]
        best += previous
        for step, length in zip(STEPS[1:], lengths[1:], strict=True):
            source = slice(max(step, 0), column_count + min(step, 0))
            target = slice(max(-step, 0), column_count + min(-step, 0))
            moved = previous[:, source] + length * cost[row, :, target]
            np.minimum(best[:, target], moved, out=best[:, target])
    paths = np.empty((row_count, slice_count), np.intp)
    paths[-1] = total[-1].argmin(axis=1)
    slices = np.arange(slice_count)
    for row in range(row_count - 1, 0, -1):
        candidates = (paths[row] + STEPS[:, None]).clip(0, column_count - 1)
        step_costs = lengths[:, None] * cost[row, slices, paths[row]]
        choices = (total[row - 1, slices, candidates] + step_costs).argmin(axis=0)
        paths[row - 1] = candidates[choices, slices]
    return paths
