"""ZIP, tar and gzip files as flat lists of their members. Nothing is written to disk."""

import gzip
import io
import posixpath
import re
import shutil
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

from bcs.errors import BcsError, translate_read_errors
from bcs.scan.files import File, attach_data_files, get_natural_sort_key
from bcs.scan.formats import UNSUPPORTED_ARCHIVES, Format
from bcs.scan.limits import MAX_UNPACKED_BYTES, check_file_count
from bcs.scan.skipped import SkippedFile, SkipReason

ENCRYPTED_FLAG = 0x1
OFFICE_MEMBERS = {"[Content_Types].xml", "mimetype"}  # of Microsoft's and OpenDocument's ZIPs
ZIP_METHODS = {
    *(zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2),
    *(zipfile.ZIP_LZMA, zipfile.ZIP_ZSTANDARD),
}
UNSUPPORTED_ZIP_METHODS = {1: "Shrink", 6: "Implode", 9: "Deflate64", 95: "xz", 98: "PPMd"}
ARCHIVE_NAME_PATTERN = re.compile(r"(?i).*\.(zip|tar|tgz|rar|7z|(zip|tar)\.(gz|bz2|xz|zst))")
MAX_READ_BYTES = 2**24


def expand_archives(files: Iterable[File]) -> tuple[list[File], list[SkippedFile]]:
    """Replace each archive by its members, attach data files to headers, and skip system files."""
    expanded: list[File] = []
    skipped: list[SkippedFile] = []
    for file in attach_data_files(files):
        try:
            expanded += [file] if file.is_system_file else _expand_file(file, skipped)
        except BcsError as error:
            is_scan = ARCHIVE_NAME_PATTERN.fullmatch(file.name)
            reason = SkipReason.FAILED_SCAN if is_scan else SkipReason.UNUSABLE
            skipped.append(SkippedFile(file.name, str(error), reason))
    skipped += [
        SkippedFile(file.name, f"{file.name} is a system file.", SkipReason.UNRELATED)
        for file in expanded
        if file.is_system_file
    ]
    return [file for file in expanded if not file.is_system_file], skipped


class _SizeLimit:
    """Limits the unpacked size of one file, summed over its nested compression layers."""

    def __init__(self, name: str) -> None:
        self.name, self.remaining_bytes = name, MAX_UNPACKED_BYTES

    def consume(self, byte_count: int) -> None:
        self.remaining_bytes -= byte_count
        if self.remaining_bytes < 0:
            raise BcsError(
                f"{self.name} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**30} GB; "
                "pack only the chest series."
            )


def _expand_file(file: File, skipped: list[SkippedFile]) -> list[File]:
    limit = _SizeLimit(file.name)
    if file.format is Format.GZIP:
        file = _unwrap_gzip(file)
        if file.format is not Format.TAR:  # a tar's size is summed from its headers
            limit.consume(_count_bytes(file, limit))
        if file.format is Format.ZIP:  # needs random access
            file = File.from_bytes(file.name, file.read())
    if file.format in UNSUPPORTED_ARCHIVES:
        raise BcsError(
            f"{file.name} is in {file.format.value} format, which cannot be read; unpack it first."
        )
    if file.format not in (Format.ZIP, Format.TAR):
        return [file]
    list_members = _list_zip_members if file.format is Format.ZIP else _list_tar_members
    members = sorted(
        list_members(file, limit), key=lambda member: get_natural_sort_key(member.name)
    )
    expanded = []
    for member in attach_data_files(members):
        try:
            if member.format is Format.GZIP:
                member = _unwrap_gzip(member)
                limit.consume(_count_bytes(member, limit))
            expanded.append(member)
        except BcsError as error:
            if limit.remaining_bytes < 0:
                raise
            skipped.append(SkippedFile(member.name, str(error)))
    return expanded


class _GzipReader(gzip.GzipFile):
    def __init__(self, file: File) -> None:
        stream = file.open()
        super().__init__(fileobj=stream, mode="rb")
        self.myfileobj: Any = stream  # GzipFile.close closes this attribute


def _unwrap_gzip(file: File) -> File:
    return File(file.name, partial(_GzipReader, file))  # type: ignore[arg-type]


def _count_bytes(file: File, limit: _SizeLimit) -> int:
    """Count up to just past the limit. A gzip trailer holds the size only modulo 4 GB."""
    with translate_read_errors(file.name, "gzip file"), file.open() as stream:
        return stream.seek(limit.remaining_bytes + 1)


def _get_member_name(archive: File, member_name: str) -> str:
    return f"{archive.name}/{member_name.removeprefix('./')}".replace("\\", "/")


def _list_zip_members(file: File, limit: _SizeLimit) -> list[File]:
    with translate_read_errors(file.name, "ZIP archive"):
        archive = zipfile.ZipFile(file.open())
    if OFFICE_MEMBERS & set(archive.namelist()):
        raise BcsError(f"{file.name} is a document, not a scan; save its images as separate files.")
    members = [member for member in archive.infolist() if not member.is_dir()]
    check_file_count(file.name, len(members))
    if any(member.flag_bits & ENCRYPTED_FLAG for member in members):
        raise BcsError(f"{file.name} is an encrypted ZIP; unpack it with its password first.")
    if methods := {member.compress_type for member in members} - ZIP_METHODS:
        method = UNSUPPORTED_ZIP_METHODS.get(min(methods), f"ZIP method {min(methods)}")
        raise BcsError(
            f"{file.name} is compressed with {method}, which cannot be read; unpack it first."
        )
    # zipfile stops reading at a member's declared size, so an understated size is harmless.
    limit.consume(sum(member.file_size for member in members))
    return [
        File(_get_member_name(file, member.filename), partial(archive.open, member))
        for member in members
    ]


def _list_tar_members(file: File, limit: _SizeLimit) -> list[File]:
    """Copy the members to memory, compressed one by one: a .tar.gz has no random access."""
    from compression import zstd

    members = []
    with translate_read_errors(file.name, "tar archive"), _open_tar(file) as archive:
        for entry_count, entry in enumerate(archive, start=1):
            check_file_count(file.name, entry_count)
            limit.consume(max(entry.size, 0) + entry.offset_data - entry.offset)
            if entry.isfile():  # links and devices are never followed
                buffer = io.BytesIO()
                with zstd.ZstdFile(buffer, "w", level=1) as compressor:
                    shutil.copyfileobj(archive.extractfile(entry), compressor)
                name = _get_member_name(file, posixpath.normpath(entry.name))
                members.append(File(name, partial(_open_zstandard, buffer.getvalue())))
    return members


def _open_zstandard(content: bytes) -> Any:
    from compression import zstd

    return zstd.ZstdFile(io.BytesIO(content))


class _BoundedReader:
    """Caps each read: tarfile reads an extended header in one call, whatever size it declares."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._read, self.seek, self.tell = stream.read, stream.seek, stream.tell

    def read(self, size: int) -> bytes:
        if not 0 <= size <= MAX_READ_BYTES:
            raise ValueError(f"size must be in [0, {MAX_READ_BYTES}], got {size}")
        return self._read(size)


@contextmanager
def _open_tar(file: File) -> Iterator[Any]:
    with file.open() as stream:
        reader: Any = _BoundedReader(stream)
        with tarfile.open(fileobj=reader, mode="r:") as archive:
            yield archive
            # tarfile treats a damaged or missing header as the end of the archive.
            stream.seek(archive.offset)
            if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise ValueError("the end-of-archive marker is missing")
            stream.read(MAX_READ_BYTES)  # read through the gzip checksum
