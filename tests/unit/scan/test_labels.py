"""Decoding mask images into class numbers."""

import numpy as np
import pytest
from PIL import Image

from bcs.scan.files import File
from bcs.scan.labels import read_labels


def read_class_numbers(path, mode, background, values):
    """Write one square of each of `values`, and return the class number that each is read as."""
    pixels = np.full((64, 64), background, np.uint8)
    offsets = range(8, 8 + 16 * len(values), 16)
    for offset, value in zip(offsets, values, strict=True):
        pixels[offset : offset + 8, 8:16] = value
    image = Image.fromarray(pixels)
    if mode == "P":
        image.putpalette(np.random.default_rng(0).integers(256, size=768).tolist())
    image.save(path)
    (labels,) = read_labels(File.from_path(path.name, path))
    assert np.array_equal(labels == 0, pixels == background)
    return labels[offsets, 8].tolist()


@pytest.mark.parametrize(
    "mode, background, values, expected",
    [
        ("P", 0, [1, 2], [1, 2]),
        ("P", 1, [0, 2], [1, 2]),
        ("P", 2, [0, 1], [2, 1]),
        ("P", 2, [0], [2]),  # as in the masks of the same data set that also have class 1
        ("P", 255, [0, 1, 2], [255, 1, 2]),
        ("L", 255, [0], [1]),
    ],
)
def test_background_becomes_zero_and_classes_stay_distinct(
    mode, background, values, expected, tmp_path
):
    assert read_class_numbers(tmp_path / "mask.png", mode, background, values) == expected
