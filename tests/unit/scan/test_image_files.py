"""Reading 2-D images."""

from PIL import Image

import bcs
from tests.support.phantoms import get_windowed_slice


def test_tiff_thumbnail_is_skipped_and_later_pages_are_read(tmp_path):
    page = Image.fromarray(get_windowed_slice())
    page.save(tmp_path / "x.tif", save_all=True, append_images=[page.resize((64, 64)), page, page])
    scan = bcs.read_scan(tmp_path / "x.tif")
    assert scan.slice_count == 3 and "another size" in scan.warnings[0]
