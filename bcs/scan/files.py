"""Paths, directories and uploads as one flat list of files."""

import hashlib
import io
import itertools
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO

from bcs.errors import BcsError, translate_read_errors
from bcs.scan.formats import PREFIX_BYTES, Format, detect_format
from bcs.scan.limits import MAX_FILE_COUNT, check_file_count
from bcs.scan.text_headers import get_data_file_name, read_metaimage_fields, read_nrrd_fields

EXTENSION_PATTERN = re.compile(
    r"(?i)\.(nii|dcm|dicom|ima|zip|tar|tgz|(seg\.)?nrrd|nhdr|mha|mhd|hdr|img"
    r"|png|jpe?g|tiff?|bmp|webp)(\.gz)?$"
)
# Of a detached header or its data file.
DETACHED_EXTENSION_PATTERN = re.compile(r"(?i)\.(nhdr|mhd|hdr|z?raw|img)(\.gz)?$")
VOLUME_NAME_PATTERN = re.compile(r"(?i).*\.(nii|nrrd|nhdr|mha|mhd)(\.gz)?")
SYSTEM_FILE_NAMES = (".ds_store", "thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class File:
    """A named byte stream: a file on disk, an archive member or an upload."""

    name: str  # the path within the input, joined by "/"; for display, and never opened
    open: Callable[[], IO[bytes]]
    data_file: File | None = None  # contains the voxels of a detached header

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", sanitize_name(self.name))

    @classmethod
    def from_bytes(cls, name: str, content: bytes) -> File:
        return cls(name, partial(io.BytesIO, content))

    @classmethod
    def from_path(cls, name: str, path: Path) -> File:
        return cls(name, lambda: path.open("rb"))

    def read(self, byte_count: int = -1) -> bytes:
        with translate_read_errors(self.name, "file"), self.open() as stream:
            return stream.read(byte_count)

    def compute_digest(self) -> bytes | None:
        """Return the SHA-256, or None if the file is unreadable, which its reader reports."""
        with suppress(BcsError), translate_read_errors(self.name, "file"), self.open() as stream:
            return hashlib.file_digest(stream, "sha256").digest()  # type: ignore[call-overload]
        return None

    @cached_property
    def format(self) -> Format | None:
        return detect_format(self.read(PREFIX_BYTES))

    @property
    def is_system_file(self) -> bool:
        path = PurePosixPath(self.name)
        name = path.name.lower()
        return "__MACOSX" in path.parts or name.startswith("._") or name in SYSTEM_FILE_NAMES


def sanitize_name(name: str) -> str:
    """Replace the control characters and undecodable bytes that file systems allow in names."""
    return re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", "\ufffd", name)


def get_stem(name: str) -> str:
    """Return the base name without a known extension. The dots of a UID are not extensions."""
    base_name = PurePosixPath(name).name
    return EXTENSION_PATTERN.sub("", base_name) or base_name


def get_natural_sort_key(name: str) -> tuple[list[str | int], str]:
    """Order the numbers within names by value, so that 2.png precedes 10.png."""
    parts = re.split(r"([0-9]{1,100})", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def get_input_name(path: Path) -> str:
    """Return the base name of `path`, or the drive for a disc's root directory."""
    return path.resolve().name or path.resolve().anchor


def list_files(
    path: Path, *, excluded_directory: Path | None = None, max_file_count: int = MAX_FILE_COUNT
) -> list[File]:
    """List `path` recursively. Exclude an output directory, or a rerun reads its masks as scans."""
    if path.is_file():
        return [_create_single_file(path)]
    if not path.is_dir():
        raise BcsError(f"{path} does not exist; check the path.")
    directory = path.resolve()
    excluded_directory = excluded_directory and excluded_directory.resolve()
    if excluded_directory == directory:
        raise BcsError(
            f"{directory.name} is also the output directory; choose another for the results."
        )
    entries = _walk_directory(directory, {excluded_directory})
    paths = list(itertools.islice(entries, max_file_count + 1))
    check_file_count(str(directory), len(paths), max_file_count)
    return [File.from_path(path.relative_to(directory).as_posix(), path) for path in sorted(paths)]


def _create_single_file(path: Path) -> File:
    """For a detached header or its data file, return the pair if they share a base name."""
    if DETACHED_EXTENSION_PATTERN.search(path.name):
        with suppress(OSError):
            base_name = DETACHED_EXTENSION_PATTERN.sub("", path.name)
            siblings = [
                File.from_path(sibling.name, sibling)
                for sibling in path.parent.iterdir()
                if DETACHED_EXTENSION_PATTERN.sub("", sibling.name) == base_name
                and sibling.is_file()
            ]
            for file in attach_data_files(siblings):
                if file.data_file and sanitize_name(path.name) in (file.name, file.data_file.name):
                    return file
    return File.from_path(path.name, path)


def _walk_directory(directory: Path, visited: set[Path | None]) -> Iterator[Path]:
    """Yield the files, following each symbolic link once."""
    visited.add(directory.resolve())
    try:
        entries = sorted(directory.iterdir(), key=lambda entry: (entry.is_symlink(), entry.name))
    except PermissionError:
        yield directory  # reading it as a file reports the permission error under its name
        return
    for entry in entries:
        if entry.is_file():
            yield entry
        elif entry.is_dir() and not _is_visited_or_ancestor(entry, visited):
            yield from _walk_directory(entry, visited)


def _is_visited_or_ancestor(entry: Path, visited: set[Path | None]) -> bool:
    """A link to an ancestor directory would add files that the user did not select."""
    return entry.resolve() in visited or entry.parent.resolve().is_relative_to(entry.resolve())


def attach_data_files(files: Iterable[File]) -> list[File]:
    """Move each data file into its header's `data_file`.

    The name that a header gives is only looked up among `files`, and never opened as a path.
    """
    files = list(files)
    files_by_name = {file.name: file for file in files}
    attached = []
    for file in files:
        with suppress(BcsError):  # the file's reader reports this
            names = (name for name in _list_data_file_names(file) if name != file.name)
            if data_file := next(filter(None, map(files_by_name.get, names)), None):
                file = replace(file, data_file=data_file)
        attached.append(file)
    data_file_names = {file.data_file.name for file in attached if file.data_file}
    return [file for file in attached if file.data_file or file.name not in data_file_names]


def _list_data_file_names(file: File) -> list[str]:
    if file.format is Format.NIFTI_PAIR:
        base_name = DETACHED_EXTENSION_PATTERN.sub("", file.name)
        return [base_name + extension for extension in (".img", ".IMG", ".img.gz", ".IMG.GZ")]
    if file.format not in (Format.NRRD, Format.METAIMAGE):
        return []
    read_fields = read_nrrd_fields if file.format is Format.NRRD else read_metaimage_fields
    with translate_read_errors(file.name, "header"), file.open() as stream:
        name = get_data_file_name(read_fields(stream))
    # ".." and a leading "/" stay in the name, and so match no file.
    directory = posixpath.dirname(file.name)
    prefix = f"{directory}/" if directory else ""
    return [prefix + name.replace("\\", "/").removeprefix("./")] if name else []
