"""Write the phantom with SimpleITK, and wrap files in tar and gzip."""

import gzip
import tarfile

import SimpleITK

from tests.support.phantoms import (
    PIXEL_SPACING_MM,
    SLICE_SPACING_MM,
    get_phantom,
)


def create_itk_image(volume=None):
    """Return the phantom, or `volume` on its grid, with the slices from feet to head."""
    volume = get_phantom().scan.pixels if volume is None else volume
    image = SimpleITK.GetImageFromArray(volume[::-1])
    image.SetSpacing((PIXEL_SPACING_MM, PIXEL_SPACING_MM, SLICE_SPACING_MM))
    image.SetOrigin((-180, -180, -15.5 * SLICE_SPACING_MM))
    return image


def write_itk_image(path, image=None, compress=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    SimpleITK.WriteImage(create_itk_image() if image is None else image, path, compress)
    return path


def write_tar(directory, path, mode="w"):
    with tarfile.open(path, mode) as archive:
        archive.add(directory, ".")
    return path


def write_gzip(source, path):
    path.write_bytes(gzip.compress(source.read_bytes(), 1))
    return path
