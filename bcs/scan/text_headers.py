"""The text headers of NRRD and MetaImage files, as dictionaries with lower-case keys."""

import re
from typing import IO

MAX_HEADER_BYTES = 2**20


def read_nrrd_fields(stream: IO[bytes]) -> dict[str, str]:
    """Read `field: value` and `key:=value` lines. Keys lose their spaces, which are optional."""
    fields = {}
    _read_line(stream)  # the magic number
    while line := _read_line(stream):
        if match := re.fullmatch(r"([^#:][^:]*):=?(.*)", line):
            fields[match[1].replace(" ", "").lower()] = match[2].strip()
    return fields


def read_metaimage_fields(stream: IO[bytes]) -> dict[str, str]:
    """Read `Key = value` lines, up to the last one: ElementDataFile."""
    fields: dict[str, str] = {}
    while "elementdatafile" not in fields:
        position = stream.tell()
        key, _, value = _read_line(stream).partition("=")
        if stream.tell() == position:
            raise ValueError("the header has no ElementDataFile")
        fields[key.strip().lower()] = value.strip()
    return fields


def get_data_file_name(fields: dict[str, str]) -> str | None:
    """Return the name of the detached data file, or None if the data follows the header."""
    name = fields.get("datafile", fields.get("elementdatafile"))
    return None if name is None or name.upper() == "LOCAL" else name


def _read_line(stream: IO[bytes]) -> str:
    line = stream.readline(MAX_HEADER_BYTES)
    if stream.tell() >= MAX_HEADER_BYTES:
        raise ValueError(f"the header is longer than {MAX_HEADER_BYTES} bytes")
    return line.decode(errors="replace").rstrip("\r\n")
