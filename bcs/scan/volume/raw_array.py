"""The array storage and the geometry that NRRD and MetaImage have in common."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import nibabel
import numpy as np

from bcs.scan.files import File
from bcs.scan.geometry import LPS_TO_RAS
from bcs.scan.limits import MAX_UNPACKED_BYTES, MAX_VOXEL_COUNT
from bcs.scan.nifti_geometry import set_affine

CHUNK_BYTES = 2**20


@dataclass(frozen=True)
class ArrayLayout:
    """How a NRRD or MetaImage array is stored. The first axis is the fastest."""

    file: File
    shape: tuple[int, ...]
    dtype: np.dtype
    is_compressed: bool  # with gzip or zlib
    offset: int  # of the data in `file`; −1 if uncompressed data ends where the file does


def create_affine(steps: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """`steps[i]` is the step along array axis i. A 2-D image gets the unit normal as its third."""
    affine = np.eye(4)
    affine[: steps.shape[1], : len(steps)] = steps.T
    affine[: len(origin), 3] = origin
    if len(steps) == 2:
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / np.linalg.norm(normal)
    return affine


def create_header(shape: tuple[int, ...], lps_affine: np.ndarray) -> Any:
    # NIfTI-1 cannot hold a longer side, and the caller's size check needs a header.
    header = nibabel.Nifti1Header() if max(shape) < 2**15 else nibabel.Nifti2Header()
    header.set_data_shape(shape)
    set_affine(header, LPS_TO_RAS @ lps_affine)
    return header


def read_raw_array(layout: ArrayLayout) -> np.ndarray:
    """Read no more than the declared size, whatever the data inflates to."""
    voxel_count = math.prod(layout.shape)
    byte_count = voxel_count * layout.dtype.itemsize
    # `check_shape` does not count the layers of a segmentation.
    if voxel_count > MAX_VOXEL_COUNT and byte_count > MAX_UNPACKED_BYTES:
        raise ValueError(f"the header declares {byte_count} bytes")
    content = bytearray()
    with layout.file.open() as stream:
        stream.seek(stream.seek(0, 2) - byte_count if layout.offset == -1 else layout.offset)
        for chunk in _read_chunks(stream, layout.is_compressed):
            content += chunk
            if len(content) > byte_count:
                break
    return np.frombuffer(content, layout.dtype, voxel_count).reshape(layout.shape, order="F")


def _read_chunks(stream: IO[bytes], is_compressed: bool) -> Iterator[bytes]:
    if not is_compressed:
        yield from iter(partial(stream.read, CHUNK_BYTES), b"")
        return
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # accepts a gzip or a zlib header
    while not inflater.eof:
        compressed = inflater.unconsumed_tail or stream.read(CHUNK_BYTES // 16)
        chunk = inflater.decompress(compressed, CHUNK_BYTES)
        if not compressed and not chunk:
            raise EOFError("the compressed data ends before its checksum")
        yield chunk
