"""Identify a file's format from its first bytes."""

import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum

PREFIX_BYTES = 4096
GZIP_MAGIC = b"\x1f\x8b"
# The readable formats, for the labels of the uploaders.
SCAN_FORMAT_NAMES = (
    *("DICOM", "NIfTI", "NRRD", "MetaImage", "Analyze"),
    *("PNG", "JPEG", "TIFF", "BMP", "WebP", "ZIP", "tar"),
)
MASK_FORMAT_NAMES = ("PNG", "NIfTI", "NRRD", "MetaImage", "DICOM SEG")
FORMAT_HINT = "choose DICOM, NIfTI, NRRD, MetaImage, or a PNG, JPEG, TIFF, BMP or WebP image."


class Format(Enum):
    """Each value is the name that messages use."""

    DICOM = "DICOM"
    NIFTI = "NIfTI"
    NIFTI_PAIR = "NIfTI or Analyze"
    NRRD = "NRRD"
    METAIMAGE = "MetaImage"
    IMAGE = "2-D image"
    PDF = "PDF"
    ZIP = "ZIP"
    TAR = "tar"
    GZIP = "gzip"
    RAR = "RAR"
    SEVEN_ZIP = "7z"
    BZIP2 = "bzip2"
    XZ = "xz"
    ZSTANDARD = "Zstandard"


VOLUME_FORMATS = {Format.NIFTI, Format.NIFTI_PAIR, Format.NRRD, Format.METAIMAGE}
UNSUPPORTED_ARCHIVES = {Format.RAR, Format.SEVEN_ZIP, Format.BZIP2, Format.XZ, Format.ZSTANDARD}
ARCHIVE_FORMATS = {Format.ZIP, Format.TAR, Format.GZIP, *UNSUPPORTED_ARCHIVES}
# The first match takes precedence.
SIGNATURES = [
    (file_format, re.compile(pattern, re.DOTALL))
    for file_format, pattern in (
        (Format.ZIP, rb"PK\x03\x04|PK\x05\x06"),
        (Format.DICOM, rb".{128}DICM"),
        (Format.TAR, rb".{257}ustar[\0 ]"),
        (Format.GZIP, GZIP_MAGIC),
        (Format.IMAGE, rb"\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0\*|BM.{13}\0{3}|RIFF....WEBP"),
        (Format.DICOM, rb"DICM|\x02\0|\x08\0|\0\x08"),  # no preamble: the first tag's group
        (Format.NIFTI, rb".{344}n\+1\0|.{4}n\+2\0"),
        (Format.NIFTI_PAIR, rb"\x5c\x01\0\0|\0\0\x01\x5c|.{4}ni2\0"),  # sizeof_hdr is 348
        (Format.NRRD, rb"NRRD000\d"),
        (Format.METAIMAGE, rb"(\w+ *=[^\n]*\n){0,20}NDims *="),
        (Format.PDF, rb"%PDF"),
        (Format.RAR, rb"Rar!\x1a\x07"),
        (Format.SEVEN_ZIP, rb"7z\xbc\xaf\x27\x1c"),
        (Format.BZIP2, rb"BZh\d1AY&SY"),
        (Format.XZ, rb"\xfd7zXZ\0"),
        (Format.ZSTANDARD, rb"\x28\xb5\x2f\xfd"),
    )
]


def detect_format(prefix: bytes) -> Format | None:
    """A gzipped NIfTI counts as NIfTI, since its reader inflates it."""
    file_format = _match_signature(prefix)
    if file_format is Format.GZIP:
        with suppress(zlib.error):
            inner_format = _match_signature(zlib.decompressobj(wbits=31).decompress(prefix, 348))
            if inner_format in (Format.NIFTI, Format.NIFTI_PAIR):
                return inner_format
    return file_format


def join_format_names(names: Sequence[str]) -> str:
    """Return two or more `names` as "A, B or C"."""
    return f"{', '.join(names[:-1])} or {names[-1]}"


def _match_signature(prefix: bytes) -> Format | None:
    return next((file_format for file_format, pattern in SIGNATURES if pattern.match(prefix)), None)
