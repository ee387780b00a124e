"""PNG, JPEG, TIFF, BMP and WebP input cases."""

import cv2
import numpy as np
from PIL import Image, ImageDraw
from skimage import data as photographs

import bcs
from tests.support.input_cases.checks import (
    expect_error,
    expect_no_measurement,
    expect_similar_to_plain_image,
)
from tests.support.input_cases.registry import register_case
from tests.support.paths import get_real_dicom_path
from tests.support.phantoms import MIDDLE_SLICE_INDEX, get_phantom, get_windowed_slice


@register_case("L.png", "RGB.jpg", "RGBA.png", "P.png", "RGB.bmp", "RGB.webp", "L.tif")
def create_image(directory, name):
    Image.fromarray(get_windowed_slice()).convert(name.split(".")[0]).save(
        directory / name, quality=92
    )
    return directory / name, expect_similar_to_plain_image()


@register_case("window.png", "window.tif", "12-bit.png", "hu.png")
def create_16_bit_image(directory, name):
    values = get_windowed_slice().astype(np.uint16) * (16 if name == "12-bit.png" else 257)
    if name == "hu.png":
        values = (get_phantom().scan.pixels[MIDDLE_SLICE_INDEX] + 1024).astype(np.uint16)
    Image.fromarray(values).save(directory / name)
    return directory / name, expect_similar_to_plain_image()


@register_case()
def create_exif_rotation(directory):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(get_windowed_slice()[20:236])).save(
        directory / "x.jpg", exif=exif, quality=95
    )
    return directory / "x.jpg", expect_similar_to_plain_image(
        lambda mask: np.pad(mask, ((20, 20), (0, 0)))
    )


@register_case("black", "white")
def create_screenshot(directory, margin):
    screen = Image.new("RGB", (1366, 768), margin)
    screen.paste(Image.fromarray(cv2.resize(get_windowed_slice(), (512, 512))), (500, 120))
    for line in range(12):
        ImageDraw.Draw(screen).text(
            (20, 20 + 24 * line), "W 1500 L -600 Im 45", "orange", font_size=18
        )
    screen.save(directory / "x.png")

    def undo_transform(mask):
        return cv2.resize(mask[120:632, 500:1012] * np.uint8(255), (256, 256)) > 127

    return directory / "x.png", expect_similar_to_plain_image(undo_transform)


@register_case("black", "white", "astronaut", "camera", "coffee")
def create_non_chest_image(directory, name):
    if name in ("black", "white"):
        Image.new("L", (512, 512), name).save(directory / "x.png")
    else:
        Image.fromarray(getattr(photographs, name)()).save(directory / "x.png")
    return directory / "x.png", expect_no_measurement("no lung found")


@register_case("phantom", "A046441", "A056642", "A048383")
def create_soft_tissue_window(directory, name):
    hu = get_phantom().scan.pixels[MIDDLE_SLICE_INDEX]
    if name != "phantom":
        hu = bcs.read_scan(get_real_dicom_path(f"covid-slices/{name}.dcm")).pixels[0]
    return _create_windowed_image(directory, hu, -160, 240)


@register_case((-1024, 2000), (-600, 1400), (-1000, 1000))
def create_wide_window(directory, window):
    return _create_windowed_image(
        directory, bcs.read_scan(get_real_dicom_path("covid-slices/A046441.dcm")).pixels[0], *window
    )


def _create_windowed_image(directory, hu, low, high):
    image = ((hu - low) / (high - low) * 255).clip(0, 255).astype(np.uint8)
    Image.fromarray(image).save(directory / "x.jpg")
    return directory / "x.jpg", expect_no_measurement("a lung window is needed")


@register_case()
def create_image_over_limit(directory):
    Image.new("1", (20000, 20000)).save(directory / "x.png")
    return expect_error(directory / "x.png", "limit")
