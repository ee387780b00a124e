"""Read a volume file of any format and axis order into a `Scan`."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bcs.errors import BcsError, translate_read_errors
from bcs.scan.files import File
from bcs.scan.formats import Format
from bcs.scan.geometry import check_scale
from bcs.scan.hounsfield import convert_to_int16
from bcs.scan.library_warnings import suppress_library_warnings
from bcs.scan.limits import check_shape
from bcs.scan.nifti_geometry import (
    get_lps_affine,
    get_spacing,
    get_view_geometry,
    has_orientation_conflict,
    has_scale_conflict,
    has_unit_spacing,
    is_unset,
)
from bcs.scan.scan import Candidate, Scan
from bcs.scan.skipped import SkippedFile, UnrelatedFileError
from bcs.scan.volume.base import VolumeFile
from bcs.scan.volume.metaimage import open_metaimage
from bcs.scan.volume.nifti import open_nifti
from bcs.scan.volume.nrrd import open_nrrd

OPENERS: dict[Format | None, Callable[[File], VolumeFile]] = {
    Format.NRRD: open_nrrd,
    Format.METAIMAGE: open_metaimage,
}
MAX_CLASS_COUNT = 16  # a volume with no more distinct values is a mask
MASK_NAME_PATTERN = re.compile("mask|seg|label", re.IGNORECASE)
MASK_MESSAGE = "is a mask, not a scan; choose the CT volume itself."


class VolumeReader:
    """A `ScanReader` in which each file, with its data file, is one scan."""

    def __init__(self) -> None:
        self._candidates: list[Candidate] = []

    def add_file(self, file: File) -> None:
        volume = _open_scan_volume(file)
        slice_count = volume.shape[volume.axis_transform.axes[0]]
        load = partial(read_volume, file)
        candidate = Candidate(
            name=file.name,
            files=[file, file.data_file] if file.data_file else [file],
            slices=slice_count,
            voxel_count=math.prod(volume.shape),
            load=load,
            load_preview=load,
            chest_score=min(slice_count / 40, 2) - 3 * bool(MASK_NAME_PATTERN.search(file.name)),
            key=file.name if file.data_file else "",
        )
        self._candidates.append(candidate)

    def list_candidates(self, input_name: str, skipped: list[SkippedFile]) -> list[Candidate]:
        return self._candidates


def read_volume(file: File) -> Scan:
    """Read HU with geometry or, if the values are already windowed, 8-bit images without."""
    volume = _open_scan_volume(file)
    transform = volume.axis_transform
    with guard_reading(file):
        values = transform.to_view(volume.read_array())
    pixels = _convert_values(file.name, values)
    scan = Scan(
        file.name,
        pixels,
        axis_transform=transform,
        image_numbers=tuple(range(1, len(pixels) + 1))[:: -1 if 0 in transform.flips else 1],
        nifti_header=volume.header,
    )
    if scan.is_windowed:
        warning = "The volume is already windowed, so it is read as images: no HU and no volumes."
        return replace(scan, warnings=(warning,))
    with guard_reading(file):
        return _add_geometry(scan, volume)


def read_volume_header(file: File) -> Any:
    """Return the geometry of a volume file of any format as a NIfTI header."""
    return open_volume(file).header


def open_volume(file: File) -> VolumeFile:
    """Parse and validate the header. Call the result's `read_array` inside `guard_reading`."""
    with guard_reading(file):
        volume = OPENERS.get(file.format, open_nifti)(file)
        affine = get_lps_affine(volume.header)
        if not (np.isfinite(affine).all() and abs(np.linalg.det(affine)) > 0):
            raise ValueError("the affine is singular")
        if min(volume.shape) < 1:
            raise ValueError(f"the shape must be positive, got {volume.shape}")
        _ = volume.axis_transform  # cache it here: an extreme affine makes NumPy warn
        return volume


@contextmanager
def guard_reading(file: File) -> Iterator[None]:
    """Suppress library warnings, and report any parser error as damage to `file`."""
    format_name = file.format.value if file.format else "volume"
    with translate_read_errors(file.name, f"{format_name} file"), suppress_library_warnings():
        yield


def _open_scan_volume(file: File) -> VolumeFile:
    volume = open_volume(file)
    if volume.is_segmentation:
        raise UnrelatedFileError(f"{file.name} {MASK_MESSAGE}")
    slice_count, row_count, column_count = (
        volume.shape[axis] for axis in volume.axis_transform.axes
    )
    if min(row_count, column_count) == 1:
        raise BcsError(f"{file.name} is a coronal or sagittal slice; the model reads axial CT.")
    check_shape(file.name, slice_count, row_count, column_count)
    return volume


def _convert_values(name: str, values: np.ndarray) -> np.ndarray:
    """Return uint8 if `values` span 0 to 1 or 0 to 255, and int16 HU otherwise."""
    sample = np.nan_to_num(values[:: max(len(values) // 16, 1), ::2, ::2])
    min_value, max_value = float(sample.min()), float(sample.max())
    if 0 <= min_value < max_value <= 255 and len(np.unique(sample)) <= MAX_CLASS_COUNT:
        raise BcsError(f"{name} {MASK_MESSAGE}")
    # Resampling a windowed volume can overshoot its range slightly.
    is_unit_range = min_value >= -0.1 and max_value <= 1.1
    is_windowed = is_unit_range or (min_value >= -20 and 100 <= max_value <= 275)
    scale = 255.0 if is_unit_range else 1.0
    pixels = np.empty(values.shape, np.uint8 if is_windowed else np.int16)
    for index, plane in enumerate(values):
        if is_windowed:
            pixels[index] = np.rint(np.nan_to_num(plane) * scale).clip(0, 255)
        else:
            pixels[index] = convert_to_int16(plane)
    return pixels


def _add_geometry(scan: Scan, volume: VolumeFile) -> Scan:
    """Add the scale and the sides, each only if the header is reliable for it."""
    header = volume.header
    affine = get_lps_affine(header)
    is_oriented = volume.is_oriented and not is_unset(affine)
    if not is_oriented and has_unit_spacing(affine):
        warning = "The header's geometry is a placeholder, so there is no scale and no known side."
        return replace(scan, warnings=(warning,))
    orientation_warning = None
    if not is_oriented:
        orientation_warning = "The header gives no orientation, so left and right are unknown."
    elif has_orientation_conflict(header):
        orientation_warning = (
            "The header's qform and sform give different orientations, "
            "so left and right are unknown."
        )
    spacing_mm = get_spacing(affine)[[*scan.axis_transform.axes]].tolist()
    scale_warning = check_scale(scan.pixels.shape, spacing_mm)
    if has_scale_conflict(header):
        scale_warning = (
            "The header's sform and pixdim give different scales, so there are no areas or volumes."
        )
    return replace(
        scan,
        geometry=None if scale_warning else get_view_geometry(header)[0],
        sides_known=not orientation_warning,
        warnings=tuple(filter(None, (orientation_warning, scale_warning))),
    )
