"""The geometry of a NIfTI header, whose sform, qform and pixdim may be unset or disagree."""

import itertools
from contextlib import suppress
from typing import Any

import numpy as np

from bcs.scan.geometry import LPS_TO_RAS, AxisTransform, Geometry

MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
SCANNER_CODE = 1
SCALE_TOLERANCE = 0.02
MAX_QFORM_ERROR_VOXELS = 0.5


def get_lps_affine(header: Any) -> np.ndarray:
    affine = LPS_TO_RAS @ _choose_affine(header)
    affine[:3] *= MM_PER_UNIT.get(header.get_xyzt_units()[0], 1.0)
    return affine


def get_spacing(affine: np.ndarray) -> np.ndarray:
    return np.linalg.norm(affine[:3, :3], axis=0)


def has_unit_spacing(affine: np.ndarray) -> bool:
    return np.allclose(get_spacing(affine), 1)


def is_unset(affine: np.ndarray) -> bool:
    """Whether `affine` is what nibabel and ITK write for a bare array, with or without spacing."""
    return not affine[:3][~np.eye(3, 4, dtype=bool)].any()


def has_orientation_conflict(header: Any) -> bool:
    qform = _get_coded_qform(header)
    if qform is None:
        return False
    return get_axis_transform(qform) != get_axis_transform(header.get_best_affine())


def has_scale_conflict(header: Any) -> bool:
    """Whether the sform and pixdim give different voxel volumes. A pixdim of 1 was never set."""
    affine, pixdim = _choose_affine(header), np.abs(header["pixdim"][1:4])
    if np.allclose(pixdim, 1):
        return False
    # On a sheared grid, writers put either the step or its normal component in pixdim.
    volumes = np.array([get_spacing(affine).prod(), abs(np.linalg.det(affine))])
    is_complete = len(header.get_data_shape()) > 2
    return is_complete and not np.isclose(volumes, pixdim.prod(), SCALE_TOLERANCE, 0).any()


def get_axis_transform(affine: np.ndarray) -> AxisTransform:
    return AxisTransform.from_steps(affine[:3, :3].T)


def get_view_geometry(header: Any) -> tuple[Geometry, AxisTransform]:
    """Return the header's geometry in the view's order, whether or not it is reliable."""
    affine, shape = get_lps_affine(header), (*header.get_data_shape(), 1, 1)[:3]
    steps, transform = affine[:3, :3].T, get_axis_transform(affine)
    slice_axis = transform.axes[0]
    origins = affine[:3, 3] + np.arange(shape[slice_axis])[:, None] * steps[slice_axis]
    return Geometry.from_input(transform, steps, shape, origins), transform


def set_affine(header: Any, ras_affine: np.ndarray) -> None:
    """Set the sform, and the qform only if it places every voxel as the sform does.

    A qform cannot hold the shear of a tilted gantry. ITK would fall back on it and shift the slices
    without a warning; without one, it rejects the file.
    """
    header.set_sform(ras_affine, SCANNER_CODE)
    header.set_qform(ras_affine, SCANNER_CODE)
    header.set_xyzt_units("mm")
    extents = [(0, size - 1) for size in header.get_data_shape()]
    corners = np.array(list(itertools.product(*extents, [1]))).T
    error = np.linalg.solve(ras_affine, header.get_qform()) @ corners - corners
    if abs(error).max() > MAX_QFORM_ERROR_VOXELS:
        header["qform_code"] = 0


def _choose_affine(header: Any) -> np.ndarray:
    """Prefer the sform, unless only the qform was set, or only it has the scanner's orientation."""
    affine, qform = header.get_best_affine(), _get_coded_qform(header)
    if qform is None or is_unset(qform):
        return affine
    is_scanner_form = header["qform_code"] == SCANNER_CODE != header["sform_code"]
    use_qform = is_unset(affine) or (is_scanner_form and has_orientation_conflict(header))
    return qform if use_qform else affine


def _get_coded_qform(header: Any) -> np.ndarray | None:
    with suppress(ValueError):  # an invalid quaternion
        qform = header.get_qform(coded=True)[0]
        if qform is not None and np.isfinite(qform).all():
            return qform
    return None
