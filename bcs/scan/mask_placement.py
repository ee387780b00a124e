"""Match a mask's voxels to a scan's by their positions in the patient. Nothing is interpolated."""

from typing import Any

import numpy as np

from bcs.errors import BcsError
from bcs.scan.geometry import Geometry
from bcs.scan.nifti_geometry import (
    get_lps_affine,
    get_view_geometry,
    has_orientation_conflict,
    is_unset,
)
from bcs.scan.scan import Scan

MAX_ORIGIN_DISTANCE_MM = 2.0
MAX_OFFSET_PIXELS = 0.3
MAX_OFFSET_SLICES = 0.75
SAME_DEPTH_MM = 0.02


class GridMismatchError(Exception):
    """The mask's voxel centers are not the scan's."""


def get_scan_geometry(scan: Scan) -> Geometry | None:
    """Return a geometry with positions. A volume that gives no measurements still has a header."""
    if scan.geometry is not None and scan.geometry.origins is not None:
        return scan.geometry
    return None if scan.nifti_header is None else get_view_geometry(scan.nifti_header)[0]


def _check_same_origin(name: str, header: Any, scan: Scan) -> None:
    """Reject a mask of the scan's shape with another origin: it would be flipped or shifted."""
    if (geometry := get_scan_geometry(scan)) is None:
        return
    mask_geometry, transform = get_view_geometry(header)
    distance = np.linalg.norm(_get_origins(mask_geometry)[0] - _get_origins(geometry)[0])
    if distance > MAX_ORIGIN_DISTANCE_MM:
        raise BcsError(
            f"{name} lies {distance:.0f} mm from the scan, so it may be flipped or belong to "
            "another; save the mask with the scan's own position and orientation."
        )
    has_conflict = scan.nifti_header is not None and has_orientation_conflict(scan.nifti_header)
    if has_conflict and transform != scan.axis_transform:
        raise BcsError(
            f"{name} may be flipped, since the scan's qform and sform disagree; "
            "save the mask with the scan's own header."
        )


def place_volume(name: str, labels: np.ndarray, header: Any, scan: Scan) -> np.ndarray:
    """Put `labels`, which are in the view of their own `header`, on the grid of `scan`."""
    if scan.geometry is not None and len(labels) != scan.slice_count:
        grid = scan.geometry.uniform_grid  # the grid of the NIfTI export
        if labels.shape == (len(grid.slice_indices), *scan.pixels.shape[1:]):
            labels = labels[grid.plane_indices]
    if labels.shape == scan.pixels.shape:
        _check_same_origin(name, header, scan)
        return labels
    geometry = get_scan_geometry(scan)
    # Without a position, a mask of another size is resized or unrelated, not cropped.
    if geometry is None or is_unset(get_lps_affine(header)):
        raise GridMismatchError
    mask_geometry = get_view_geometry(header)[0]
    origins = _get_origins(mask_geometry)
    matches, outside_indices = match_planes(geometry, origins)
    # A mask with a coarser step would leave the slices between its planes empty.
    if labels[outside_indices].any() or np.diff(matches[:, 0]).max(initial=0) > 1:
        raise GridMismatchError
    placed = np.zeros(scan.pixels.shape, labels.dtype)
    steps = np.array([mask_geometry.row_step, mask_geometry.column_step])
    for slice_index, index in matches:
        placed[slice_index] = place_plane(
            labels[index], origins[index], steps, geometry, slice_index, placed.shape[1:]
        )
    return placed


def match_planes(geometry: Geometry, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Match each slice to the nearest of the planes at `origins`, within half of their step.

    Returns:
        The (slice index, plane index) pairs in slice order, and the indices of the unmatched planes
        beyond the first or the last slice. Planes at one position match the same slices.
    """
    slice_depths, plane_depths = _get_origins(geometry) @ geometry.normal, origins @ geometry.normal
    plane_steps = np.diff(np.sort(plane_depths))
    tolerance_mm = SAME_DEPTH_MM + min(
        plane_steps[plane_steps > SAME_DEPTH_MM].min(initial=np.inf) / 2,
        MAX_OFFSET_SLICES * min(geometry.steps_mm, default=1.0),
    )
    matches = []
    is_outside = (plane_depths < slice_depths.min()) | (plane_depths > slice_depths.max())
    for slice_index, depth in enumerate(slice_depths):
        nearest_depth = plane_depths[abs(plane_depths - depth).argmin()]
        if abs(nearest_depth - depth) <= tolerance_mm:
            indices = np.flatnonzero(abs(plane_depths - nearest_depth) <= SAME_DEPTH_MM)
            matches += [(slice_index, index) for index in indices]
            is_outside[indices] = False
    if not matches:
        raise GridMismatchError
    return np.array(matches), np.flatnonzero(is_outside)


def place_plane(
    plane: np.ndarray,
    origin: np.ndarray,
    steps: np.ndarray,
    geometry: Geometry,
    slice_index: int,
    shape: tuple[int, ...],
) -> np.ndarray:
    """Return `plane` on a slice of `shape`. `steps[i]` is its step in mm along array axis i."""
    to_pixels = np.linalg.inv([geometry.row_step, geometry.column_step, geometry.normal])
    exact_start = ((origin - _get_origins(geometry)[slice_index]) @ to_pixels)[:2]
    exact_strides = steps @ to_pixels  # the third column is the out-of-plane component, in mm
    start, strides = np.rint(exact_start), np.rint(exact_strides) * [1, 1, 0]
    errors = abs(exact_start - start), abs(exact_strides - strides).T @ plane.shape
    is_permutation = np.array_equal(strides @ strides.T, np.eye(2))
    if not (is_permutation and np.concatenate(errors).max() <= MAX_OFFSET_PIXELS):
        raise GridMismatchError
    foreground = np.nonzero(plane)
    rows, columns = (start + np.transpose(foreground) @ strides[:, :2]).T
    if ((rows < 0) | (rows >= shape[0]) | (columns < 0) | (columns >= shape[1])).any():
        raise GridMismatchError
    placed = np.zeros(shape, plane.dtype)
    placed[rows.astype(int), columns.astype(int)] = plane[foreground]
    return placed


def _get_origins(geometry: Geometry) -> np.ndarray:
    return np.asarray(geometry.origins)
