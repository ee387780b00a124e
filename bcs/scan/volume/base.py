"""The interface of a volume format: one function that opens a `File` as a `VolumeFile`.

Every format's geometry is converted to a NIfTI header, which exported masks also carry.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

import numpy as np

from bcs.errors import BcsError
from bcs.scan.files import File
from bcs.scan.geometry import AxisTransform
from bcs.scan.nifti_geometry import get_axis_transform, get_lps_affine
from bcs.scan.text_headers import get_data_file_name


@dataclass(frozen=True)
class VolumeFile:
    header: Any  # a NIfTI header
    read_array: Callable[[], np.ndarray]  # rescaled values, shaped as `shape`
    is_oriented: bool  # whether the header names an anatomical coordinate system
    is_segmentation: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.header.get_data_shape(), 1, 1)[:3]

    @cached_property
    def axis_transform(self) -> AxisTransform:
        return get_axis_transform(get_lps_affine(self.header))


def create_channel_error(file: File) -> BcsError:
    return BcsError(
        f"{file.name} holds several volumes or color channels; save one grayscale 3-D volume."
    )


def read_text_header(
    file: File, read_fields: Callable[[IO[bytes]], dict[str, str]]
) -> tuple[dict[str, str], File, int]:
    """Return the header's fields, the file that holds the voxels, and their byte offset in it."""
    with file.open() as stream:
        fields = read_fields(stream)
        offset = stream.tell()
    if (name := get_data_file_name(fields)) is not None:
        return fields, get_data_file(file, name), 0
    return fields, file, offset


def get_data_file(file: File, name: str = "") -> File:
    """Return the data file of a detached header, which refers to it as `name`."""
    if file.data_file:
        return file.data_file
    if re.match(r"LIST\b|.*%\d*d", name):
        raise BcsError(f"{file.name} has one data file per slice; save the volume as one file.")
    raise BcsError(
        f"{file.name} is a header whose data file is not in this input; "
        "put both files in one directory, and choose that directory."
    )
