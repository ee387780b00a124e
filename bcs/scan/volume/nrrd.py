"""NRRD, including detached headers and 3D Slicer's .seg.nrrd."""

import math
import re

import numpy as np

from bcs.errors import BcsError
from bcs.scan.files import File
from bcs.scan.text_headers import read_nrrd_fields
from bcs.scan.volume.base import VolumeFile, create_channel_error, read_text_header
from bcs.scan.volume.raw_array import ArrayLayout, create_affine, create_header, read_raw_array

NRRD_TYPES = {
    name: code
    for code, names in {
        "i1": "int8,int8_t,signed char",
        "u1": "uint8,uint8_t,uchar,unsigned char",
        "i2": "int16,int16_t,short,short int,signed short,signed short int",
        "u2": "uint16,uint16_t,ushort,unsigned short,unsigned short int",
        "i4": "int32,int32_t,int,signed int",
        "u4": "uint32,uint32_t,uint,unsigned int",
        "i8": "int64,int64_t,longlong,long long,long long int,signed long long",
        "u8": "uint64,uint64_t,ulonglong,unsigned long long,unsigned long long int",
        "f4": "float",
        "f8": "double",
    }.items()
    for name in names.split(",")
}
NRRD_SPACE_TO_LPS = {
    **dict.fromkeys(("left-posterior-superior", "lps"), (1, 1, 1)),
    **dict.fromkeys(("right-anterior-superior", "ras"), (-1, -1, 1)),
    **dict.fromkeys(("left-anterior-superior", "las"), (1, -1, 1)),
}
NRRD_MM_PER_UNIT = {"m": 1000.0, "cm": 10.0, "um": 0.001, "microns": 0.001}


def open_nrrd(file: File) -> VolumeFile:
    fields, data_file, offset = read_text_header(file, read_nrrd_fields)
    encoding, byte_skip = fields["encoding"].lower(), int(fields.get("byteskip", 0))
    is_compressed = encoding in ("gzip", "gz")
    if int(fields.get("lineskip", 0)) or (byte_skip if is_compressed else encoding != "raw"):
        raise BcsError(
            f"{file.name} has a NRRD encoding that cannot be read; save it as raw or gzip NRRD."
        )
    sizes = tuple(map(int, fields["sizes"].split()))
    dtype = np.dtype((">" if fields.get("endian") == "big" else "<") + NRRD_TYPES[fields["type"]])
    offset = -1 if byte_skip == -1 else offset + byte_skip
    layout = ArrayLayout(data_file, sizes, dtype, is_compressed, offset)

    vectors = re.findall(r"none|\([^)]*\)", fields.get("spacedirections", ""))
    spatial_axes = [axis for axis, vector in enumerate(vectors) if vector != "none"]
    if spatial_axes:
        steps = np.array([_parse_vector(vectors[axis]) for axis in spatial_axes])
    else:
        spatial_axes = list(range(len(sizes)))[:3]
        spacings = np.array(fields.get("spacings", "1 1 1").split(), float)
        steps = np.diag(np.nan_to_num(spacings[spatial_axes], nan=1))
    to_lps = NRRD_SPACE_TO_LPS.get(fields.get("space", "").lower())
    unit = re.match(r'"(\w*)"|', fields.get("spaceunits", ""))
    scale = np.array(to_lps or (1, 1, 1)) * NRRD_MM_PER_UNIT.get(unit[1] if unit else "", 1.0)
    affine = create_affine(steps, _parse_vector(fields.get("spaceorigin", "(0,0,0)")))
    affine[:3] *= scale[:, None]
    shape = (*(sizes[axis] for axis in spatial_axes), 1)[:3]
    layer_count = math.prod(sizes) // math.prod(shape)
    is_segmentation = "segment0_id" in fields or file.name.lower().endswith(".seg.nrrd")
    if layer_count > 1 and "segment0_id" not in fields:
        raise create_channel_error(file)

    def read_array() -> np.ndarray:
        values = np.moveaxis(read_raw_array(layout), spatial_axes, range(len(spatial_axes)))
        layers = values.reshape(*shape, layer_count)
        return layers[..., 0] if layer_count == 1 else _merge_slicer_layers(layers, fields)

    header = create_header(shape, affine)
    return VolumeFile(header, read_array, bool(to_lps and vectors), is_segmentation)


def _merge_slicer_layers(layers: np.ndarray, fields: dict[str, str]) -> np.ndarray:
    """Number the segments from 1, since layers reuse values. Smaller overwrites larger."""

    def get_mask(index: int) -> np.ndarray:
        layer = layers[..., int(fields.get(f"segment{index}_layer", index))]
        return layer == int(fields.get(f"segment{index}_labelvalue", 1))

    indices = [index for index in range(255) if f"segment{index}_id" in fields]
    labels = np.zeros(layers.shape[:3], np.uint8, order="F")
    for index in sorted(indices, key=lambda index: -np.count_nonzero(get_mask(index))):
        labels[get_mask(index)] = index + 1
    return labels


def _parse_vector(text: str) -> np.ndarray:
    return np.array(text.strip("() ").split(","), float)
