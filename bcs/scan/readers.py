"""The protocol of the scan readers, and the choice of a reader for a file."""

import importlib
from enum import Enum
from typing import Protocol

from bcs.errors import BcsError
from bcs.scan.files import File
from bcs.scan.formats import ARCHIVE_FORMATS, FORMAT_HINT, VOLUME_FORMATS, Format
from bcs.scan.scan import Candidate
from bcs.scan.skipped import SkippedFile, UnrelatedFileError


class FileKind(Enum):
    """Selects a reader. Candidates are listed in this order."""

    VOLUME = "volume"  # NIfTI, Analyze, NRRD or MetaImage
    DICOM = "dicom"
    IMAGE = "image"  # PNG, JPEG, TIFF, BMP or WebP


class ScanReader(Protocol):
    """Collects the files of one kind from one input, and groups them into scans."""

    def add_file(self, file: File) -> None:
        """Parse the header of `file`. Raise `BcsError` if it cannot be part of a scan."""

    def list_candidates(self, input_name: str, skipped: list[SkippedFile]) -> list[Candidate]:
        """Return the scans, and append the files that grouping excludes to `skipped`."""


# Imported on first use: pydicom, nibabel and Pillow together double a command's startup time.
READER_CLASSES = {
    FileKind.VOLUME: ("bcs.scan.volume.reader", "VolumeReader"),
    FileKind.DICOM: ("bcs.scan.dicom.reader", "DicomReader"),
    FileKind.IMAGE: ("bcs.scan.image_files", "ImageReader"),
}


def create_reader(kind: FileKind) -> ScanReader:
    module_name, class_name = READER_CLASSES[kind]
    return getattr(importlib.import_module(module_name), class_name)()


def preload_readers() -> None:
    """Import every reader, so that the first read does not wait for the imports."""
    for kind in FileKind:
        create_reader(kind)


def get_file_kind(file: File) -> FileKind:
    """Return the kind of `file` from its contents. Raise `BcsError` if no reader accepts it."""
    if file.format is Format.DICOM:
        return FileKind.DICOM
    if file.format in VOLUME_FORMATS:
        return FileKind.VOLUME
    if file.format is Format.IMAGE:
        return FileKind.IMAGE
    if file.format in ARCHIVE_FORMATS:
        raise BcsError(
            f"{file.name} is a {file.format.value} file inside a ZIP, tar or gzip file; "
            "unpack the outer one first."
        )
    if not file.read(1):
        raise BcsError(f"{file.name} is empty; copy or export it again.")
    description = "a PDF, not a scan" if file.format is Format.PDF else "not a scan"
    raise UnrelatedFileError(f"{file.name} is {description}; {FORMAT_HINT}")
