"""NIfTI-1, NIfTI-2 and Analyze, as one file or as a header and data pair."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import nibabel
import numpy as np

from bcs.scan.files import File
from bcs.scan.formats import GZIP_MAGIC, Format
from bcs.scan.volume.base import VolumeFile, create_channel_error, get_data_file


def open_nifti(file: File) -> VolumeFile:
    is_gzip = file.read(2) == GZIP_MAGIC
    with _open_inflated(file, is_gzip) as stream:
        prefix = stream.read(540)
    if prefix[4:8] in (b"n+2\0", b"ni2\0"):
        source: Any = nibabel.Nifti2Header(prefix)
    elif prefix[344:348] in (b"n+1\0", b"ni1\0"):
        source = nibabel.Nifti1Header(prefix[:348])
    else:
        source = nibabel.Spm2AnalyzeHeader(prefix[:348])
    if np.prod(source.get_data_shape()[3:]) > 1 or source.get_data_dtype().kind not in "iuf":
        raise create_channel_error(file)
    data_file = file
    if file.format is Format.NIFTI_PAIR:
        if not file.data_file and file.name.lower().endswith((".nii", ".nii.gz")):
            raise ValueError("the magic number is not that of a single file")
        data_file = get_data_file(file)
        is_gzip = data_file.name.lower().endswith(".gz")  # raw voxels can begin with any bytes
    if isinstance(source, nibabel.Nifti1Header):
        header, is_oriented = source, bool(source["sform_code"] or source["qform_code"])
    else:  # Analyze has no reliable orientation
        header, is_oriented = nibabel.Nifti1Header(), False
        header.set_data_shape(source.get_data_shape())
        header.set_zooms(source.get_zooms())

    def read_array() -> np.ndarray:
        with _open_inflated(data_file, is_gzip) as stream:
            proxy = nibabel.arrayproxy.ArrayProxy(stream, source, mmap=False)
            values = np.asarray(proxy.get_unscaled()).reshape(volume.shape, order="F")
        return _rescale_values(values, proxy.slope, proxy.inter)

    volume = VolumeFile(header, read_array, is_oriented)
    return volume


def _rescale_values(values: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    if (slope, intercept) != (1, 0):
        values = values.astype(np.float32)
        values *= slope
        values += intercept
    return values


@contextmanager
def _open_inflated(file: File, is_gzip: bool) -> Iterator[Any]:
    with file.open() as stream:
        yield gzip.GzipFile(fileobj=stream, mode="rb") if is_gzip else stream
