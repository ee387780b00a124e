"""Voxel positions in the patient, and the axis transform between an input's grid and the view.

Positions are in mm in DICOM's LPS frame: x to the patient's left, y to the back, z to the head.
The view is radiological: slices run from head to feet, rows to the back, columns to the left.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

VIEW_DIRECTIONS = np.array([[0, 0, -1], [0, 1, 0], [1, 0, 0]])
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
MIN_GAP_RATIO = 1.6  # rounded positions stay under this, and a missing slice gives 2
# Volumes are not interpolated across a wider step, which leaves too much lung unsampled.
MAX_SLICE_STEP_MM = 20.0
MAX_PLANE_COUNT = 4000
MIN_FIELD_OF_VIEW_MM, MAX_FIELD_OF_VIEW_MM = 50, 1200
MIN_SLICE_STEP_MM, MAX_SCAN_LENGTH_MM = 0.05, 2500


def check_scale(shape: Sequence[int], spacing_mm: Sequence[float]) -> str | None:
    """Return a warning if no chest has this size. The axes are ([slices,] rows, columns)."""
    *length_mm, height_mm, width_mm = np.multiply(shape, spacing_mm)
    if not MIN_FIELD_OF_VIEW_MM <= max(height_mm, width_mm) <= MAX_FIELD_OF_VIEW_MM:
        evidence = f"a field of view of {width_mm:.4g} × {height_mm:.4g} mm"
    elif (
        length_mm
        and shape[0] > 1
        and not (spacing_mm[0] >= MIN_SLICE_STEP_MM and length_mm[0] <= MAX_SCAN_LENGTH_MM)
    ):
        evidence = f"{shape[0]} slices {spacing_mm[0]:.4g} mm apart"
    else:
        return None
    return (
        f"The header's scale is impossible for a chest ({evidence}), "
        "so there are no areas or volumes."
    )


@dataclass(frozen=True)
class AxisTransform:
    """view = input.transpose(axes), then reversed along the axes in `flips`."""

    axes: tuple[int, ...] = (0, 1, 2)
    flips: tuple[int, ...] = ()

    @classmethod
    def from_steps(cls, steps: np.ndarray) -> AxisTransform:
        """`steps[i]` is the direction vector of the input's axis i."""
        cosines = VIEW_DIRECTIONS @ (steps / np.linalg.norm(steps, axis=1, keepdims=True)).T
        axes = max(
            itertools.permutations(range(3)),
            key=lambda order: np.abs(cosines[range(3), order]).sum(),
        )
        return cls(axes, tuple(view for view in range(3) if cosines[view, axes[view]] < 0))

    def to_view(self, volume: np.ndarray) -> np.ndarray:
        return np.flip(volume.transpose(self.axes), self.flips)

    def to_input(self, volume: np.ndarray) -> np.ndarray:
        return np.flip(volume, self.flips).transpose(np.argsort(self.axes).tolist())

    def slices_to_input(self, volume: np.ndarray) -> np.ndarray:
        """Apply only the in-plane part of `to_input`; the slices stay from head to feet."""
        volume = np.flip(volume, tuple(axis for axis in self.flips if axis))
        return volume.swapaxes(1, 2) if self.axes[1] > self.axes[2] else volume

    def slices_to_view(self, volume: np.ndarray) -> np.ndarray:
        volume = volume.swapaxes(1, 2) if self.axes[1] > self.axes[2] else volume
        return np.flip(volume, tuple(axis for axis in self.flips if axis))


class UniformGrid(NamedTuple):
    """The mapping between a scan's slices and evenly spaced planes."""

    plane_indices: np.ndarray  # for each slice
    slice_indices: np.ndarray  # for each plane; −1 in a gap


@dataclass(frozen=True, eq=False)
class Geometry:
    """The steps and slice origins of a scan, in the view's axis order."""

    row_step: np.ndarray  # from one row to the next
    column_step: np.ndarray
    origins: np.ndarray | None  # each slice's first pixel, or None where the header lacks them

    @classmethod
    def from_input(
        cls,
        transform: AxisTransform,
        steps: np.ndarray,
        shape: tuple[int, ...],
        origins: np.ndarray | None,
    ) -> Geometry:
        """Convert `steps`, `shape` and the slice `origins` from the input's axis order."""
        in_plane_steps = []
        for view_axis in (1, 2):
            input_axis, is_flipped = transform.axes[view_axis], view_axis in transform.flips
            step = steps[input_axis]
            if is_flipped and origins is not None:
                origins = origins + step * (shape[input_axis] - 1)
            in_plane_steps.append(-step if is_flipped else step)
        if origins is not None and 0 in transform.flips:
            origins = origins[::-1]
        return cls(in_plane_steps[0], in_plane_steps[1], origins)

    @property
    def pixel_spacing_mm(self) -> tuple[float, float]:
        """A pixel's height and width."""
        return float(np.linalg.norm(self.row_step)), float(np.linalg.norm(self.column_step))

    @cached_property
    def pixel_area_mm2(self) -> float:
        return float(np.linalg.norm(np.cross(self.row_step, self.column_step)))

    @cached_property
    def normal(self) -> np.ndarray:
        """The slices' unit normal, towards the head."""
        return np.cross(self.column_step, self.row_step) / self.pixel_area_mm2

    @cached_property
    def depths(self) -> np.ndarray | None:
        """Each slice's position along the normal, which decreases from head to feet."""
        if self.origins is None:
            return None
        return self.origins @ self.normal

    @cached_property
    def steps_mm(self) -> np.ndarray:
        return np.empty(0) if self.depths is None else np.abs(np.diff(self.depths))

    @cached_property
    def slab_thicknesses_mm(self) -> np.ndarray | None:
        """The thickness that each slice represents: half the distance to each neighbor.

        The header's slice thickness is not used, since slices may overlap or have gaps.
        """
        steps = self.steps_mm
        if not len(steps) or np.median(steps) > MAX_SLICE_STEP_MM:
            return None
        padded = np.pad(np.where(steps > MAX_SLICE_STEP_MM, np.median(steps), steps), 1, "edge")
        return (padded[:-1] + padded[1:]) / 2

    @property
    def gap_indices(self) -> list[int]:
        """The indices of the slices after which at least one slice is missing."""
        steps = self.steps_mm
        if len(steps) < 2:
            return []
        # The step may change within a series, so a gap must exceed the steps on both sides.
        padded = np.pad(steps, 2, constant_values=np.quantile(steps, 0.5, method="lower"))
        before = np.minimum(padded[:-4], padded[1:-3])
        after = np.minimum(padded[3:-1], padded[4:])
        return np.flatnonzero(steps > MIN_GAP_RATIO * np.maximum(before, after)).tolist()

    @property
    def uniform_grid(self) -> UniformGrid:
        """The slices on planes with a constant step, as NIfTI requires.

        Evenly spaced slices map one to one, and a missing slice leaves an empty plane. Where the
        step varies, the finest one is used and each plane takes the nearest slice.
        """
        steps, gap_indices = self.steps_mm, self.gap_indices
        if not len(steps):
            slice_count = 1 if self.origins is not None else 0
            return UniformGrid(np.arange(slice_count), np.arange(slice_count))
        offsets = np.concatenate([[0], steps.cumsum()])
        length_mm, regular_steps = offsets[-1], np.delete(steps, gap_indices)
        for step in (regular_steps.mean(), max(regular_steps.min(), length_mm / MAX_PLANE_COUNT)):
            planes = np.linspace(0, length_mm, min(round(length_mm / step), MAX_PLANE_COUNT) + 1)
            plane_indices = np.rint(offsets / planes[1]).astype(int)
            max_error = np.abs(planes[plane_indices] - offsets).max()
            if max_error <= 0.3 * step and np.diff(plane_indices).all():
                break
        slice_indices = np.rint(np.interp(planes, offsets, np.arange(len(offsets)))).astype(int)
        for index in gap_indices:
            slice_indices[plane_indices[index] + 1 : plane_indices[index + 1]] = -1
        return UniformGrid(plane_indices, slice_indices)
