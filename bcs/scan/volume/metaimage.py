"""MetaImage: .mha, or .mhd with a data file."""

import math
from functools import partial

import numpy as np

from bcs.errors import BcsError
from bcs.scan.files import File
from bcs.scan.text_headers import read_metaimage_fields
from bcs.scan.volume.base import VolumeFile, create_channel_error, read_text_header
from bcs.scan.volume.raw_array import ArrayLayout, create_affine, create_header, read_raw_array

METAIMAGE_TYPES = {
    **{"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8"},
    **{"UCHAR": "u1", "USHORT": "u2", "UINT": "u4", "ULONG": "u4", "ULONG_LONG": "u8"},
    **{"FLOAT": "f4", "DOUBLE": "f8"},
}


def open_metaimage(file: File) -> VolumeFile:
    fields, data_file, offset = read_text_header(file, read_metaimage_fields)

    def get_numbers(default: np.ndarray, *keys: str) -> np.ndarray:
        text = next((fields[key] for key in keys if key in fields), None)
        return default if text is None else np.array(text.split(), float).reshape(default.shape)

    def is_true(*keys: str) -> bool:
        return any(fields.get(key, "").lower() in ("true", "1") for key in keys)

    sizes = tuple(map(int, fields["dimsize"].split()))
    if math.prod(sizes[3:]) > 1 or int(fields.get("elementnumberofchannels", 1)) > 1:
        raise create_channel_error(file)
    if "binarydata" in fields and not is_true("binarydata"):
        raise BcsError(f"{file.name} holds its voxels as text; save it as binary MetaImage.")
    byte_order = ">" if is_true("binarydatabyteordermsb", "elementbyteordermsb") else "<"
    dtype = np.dtype(byte_order + METAIMAGE_TYPES[fields["elementtype"].removeprefix("MET_")])
    shape, offset = (*sizes, 1)[:3], int(fields.get("headersize", 0)) or offset
    layout = ArrayLayout(data_file, shape, dtype, is_true("compresseddata"), offset)

    direction_keys = "transformmatrix", "orientation", "rotation"
    directions = get_numbers(np.eye(len(sizes)), *direction_keys)
    spacing = get_numbers(np.ones(len(sizes)), "elementspacing", "elementsize")
    origin = get_numbers(np.zeros(len(sizes)), "offset", "origin", "position")
    affine = create_affine((directions * spacing[:, None])[:3, :3], origin[:3])
    is_oriented = len(sizes) > 2 and any(key in fields for key in direction_keys)
    return VolumeFile(create_header(shape, affine), partial(read_raw_array, layout), is_oriented)
