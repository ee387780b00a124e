"""The reader of PNG, JPEG, TIFF, BMP and WebP. A 2-D image has no scale, HU or orientation."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from bcs.errors import BcsError, translate_read_errors
from bcs.preprocessing import apply_network_window
from bcs.scan.files import File
from bcs.scan.hounsfield import check_hounsfield, convert_to_int16
from bcs.scan.library_warnings import suppress_library_warnings
from bcs.scan.limits import MAX_SIDE_PIXELS, check_shape
from bcs.scan.scan import Candidate, Scan
from bcs.scan.skipped import SkippedFile

PILLOW_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")
# 16-bit exports of CT often store HU plus one of these offsets, and are not windowed.
HU_OFFSETS = (0, 1024, 32768)
BIT_DEPTHS = (1, 8, 10, 12, 14, 16)


class ImageReader:
    """A `ScanReader` in which each file is one scan."""

    def __init__(self) -> None:
        self._candidates: list[Candidate] = []

    def add_file(self, file: File) -> None:
        with _open_image(file) as image:
            page_count = _count_pages(image)
            voxel_count = page_count * image.width * image.height
        load = partial(read_image, file)
        self._candidates.append(Candidate(file.name, [file], page_count, voxel_count, load, load))

    def list_candidates(self, input_name: str, skipped: list[SkippedFile]) -> list[Candidate]:
        return self._candidates


def read_image(file: File) -> Scan:
    """Read a 2-D image, or a multi-page TIFF, as a windowed scan."""
    pages = np.stack([_convert_to_grayscale(page) for page in read_pages(file)])
    with _open_image(file) as image:
        skipped_count = _count_pages(image) - len(pages)
    warning = f"Pages of another size than the first were skipped: {skipped_count}."
    pixels = pages if pages.dtype == np.uint8 else _convert_to_uint8(pages)
    return Scan(file.name, pixels, warnings=(warning,) if skipped_count else ())


def read_pages(file: File) -> list[Image.Image]:
    """Return the pages that have the first page's size, with their EXIF rotation applied."""
    with _open_image(file) as image:
        pages: list[Image.Image] = []
        for page in itertools.islice(ImageSequence.Iterator(image), _count_pages(image)):
            if not pages or page.size == pages[0].size:  # excludes a TIFF's embedded thumbnail
                pages.append(page.copy())
        return [ImageOps.exif_transpose(page) for page in pages]


def _count_pages(image: Image.Image) -> int:
    """Only TIFF stores stacks. The further frames of other formats are previews or animation."""
    return getattr(image, "n_frames", 1) if image.format == "TIFF" else 1


def _convert_to_grayscale(page: Image.Image) -> np.ndarray:
    if page.mode.startswith(("I", "F")):
        return np.asarray(page)
    if page.has_transparency_data:
        page = Image.alpha_composite(Image.new("RGBA", page.size, "black"), page.convert("RGBA"))
    return np.asarray(page.convert("L"))


def _convert_to_uint8(pages: np.ndarray) -> np.ndarray:
    """Apply the lung window to offset HU. Scale any other values by their bit depth."""
    values = np.nan_to_num(pages.astype(np.float32))
    for offset in HU_OFFSETS:
        hu = convert_to_int16(values - offset)
        # Tissue is near 0 in HU, and near 3,500 in a 12-bit lung window.
        tissue = hu[hu > -500]
        is_tissue_near_zero = len(tissue) and abs(np.median(tissue)) < 200
        if is_tissue_near_zero and hu.min() < -700 and check_hounsfield(hu) is None:
            return np.stack([apply_network_window(page) for page in hu])
    max_value = float(values.max())
    white_level = next((2**bits - 1 for bits in BIT_DEPTHS if max_value < 2**bits), max_value)
    return np.rint(values.clip(0, white_level) * (255 / white_level)).astype(np.uint8)


@contextmanager
def _open_image(file: File) -> Iterator[Image.Image]:
    # Pillow warns about a large image, which `check_shape` rejects before it is decoded.
    with (
        translate_read_errors(file.name, "image"),
        suppress_library_warnings(),
        file.open() as stream,
    ):
        try:
            image = Image.open(stream, formats=PILLOW_FORMATS)
        except Image.DecompressionBombError:
            raise BcsError(
                f"{file.name} exceeds the limit of {MAX_SIDE_PIXELS} pixels a side; "
                "export the slice at its own size."
            ) from None
        check_shape(file.name, _count_pages(image), image.height, image.width)
        yield image
