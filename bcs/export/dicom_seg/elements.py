"""Construction and encoding of DICOM data elements."""

import struct
from collections.abc import Iterator
from typing import Any

from pydicom import Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset
from pydicom.tag import Tag
from pydicom.valuerep import format_number_as_ds

type Code = tuple[str, str, str]  # value, coding scheme, meaning


def set_unvalidated(dataset: Dataset, keyword: str, value: Any) -> None:
    """Set a value from a source. pydicom's validation warnings would quote it."""
    dataset.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE))


def create_item(**attributes: Any) -> Dataset:
    item = Dataset()
    for keyword, value in attributes.items():
        set_unvalidated(item, keyword, value)
    return item


def create_code_sequence(code: Code) -> list[Dataset]:
    return [create_item(CodeValue=code[0], CodingSchemeDesignator=code[1], CodeMeaning=code[2])]


def create_instance_reference(header: Dataset, **attributes: Any) -> Dataset:
    return create_item(
        ReferencedSOPClassUID=header.SOPClassUID,
        ReferencedSOPInstanceUID=header.SOPInstanceUID,
        **attributes,
    )


def format_decimals(values: Any) -> list[str]:
    return [format_number_as_ds(round(float(value), 9) + 0.0) for value in values]


def encode_group(keyword: str, **attributes: Any) -> bytes:
    """Return the sequence `keyword` with one item, in explicit VR little endian."""
    stream = DicomBytesIO()
    stream.is_little_endian, stream.is_implicit_VR = True, False
    write_dataset(stream, create_item(**{keyword: [create_item(**attributes)]}))
    return stream.getvalue()


def encode_element(
    keyword: str, value_representation: bytes, chunks: list[bytes]
) -> Iterator[bytes]:
    """Yield an explicit-VR element whose value is `chunks`, padded to an even length."""
    tag, length = Tag(keyword), sum(map(len, chunks))
    yield struct.pack("<HH2sxxI", tag.group, tag.element, value_representation, length + length % 2)
    yield from chunks
    yield bytes(length % 2)
