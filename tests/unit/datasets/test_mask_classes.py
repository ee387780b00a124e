"""Mask encodings, and masks with several classes."""

import cv2
import numpy as np
import pytest
from PIL import Image

from bcs.analysis.metrics import PixelCounts
from bcs.datasets.dataset import open_dataset
from bcs.datasets.mask_classes import MixedClassesError
from tests.support.datasets import LESION, SECOND_LESION, read_dataset, write_image, write_patients
from tests.support.phantoms import MIDDLE_SLICE_INDEX, get_phantom, get_windowed_slice


def create_palette_mask(mask, index, color=(128, 0, 0)):
    image = Image.fromarray(mask * index).convert("P")
    image.putpalette([0, 0, 0] * index + list(color))
    return image


SMALL_MASKS = {
    **{str(value): LESION * value for value in (1, 2, 3, 255)},
    "16-bit": LESION * np.uint16(65535),
    "two-classes": LESION + 3 * SECOND_LESION,
    "palette-1": create_palette_mask(LESION, 1),
    "palette-2": create_palette_mask(LESION, 2),
    "palette-white": create_palette_mask(LESION, 225, (255, 255, 255)),
    "white": LESION[..., None] * np.uint8([255, 255, 255]),
    "red": LESION[..., None] * np.uint8([255, 0, 0]),
    "blue": LESION[..., None] * np.uint8([0, 0, 255]),
}
# Each takes a uint8 mask of 0 and 1.
PNG_ENCODERS = {
    "0/1": lambda mask: mask,
    "0/255": lambda mask: mask * 255,
    "1-bit": lambda mask: mask.astype(bool),
    "16-bit": lambda mask: mask * np.uint16(65535),
    "palette": lambda mask: create_palette_mask(mask, 1),
    "red": lambda mask: mask[..., None] * np.uint8([255, 0, 0]),
    "on white": lambda mask: 255 - mask * 255,
    "viridis": lambda mask: np.uint8([[68, 1, 84], [253, 231, 36]])[mask],
    "alpha": lambda mask: mask[..., None] * np.uint8([0, 0, 0, 255]),
    "resized": lambda mask: np.maximum(mask * 200, cv2.GaussianBlur(mask * 255, (0, 0), 0.5)),
}
MULTI_CLASS_ENCODERS = {
    "two classes": lambda mask: mask * (1 + (np.arange(256) > 128)).astype(np.uint8),
    "numbered": lambda mask: mask * (1 + mask.cumsum().reshape(mask.shape) // 90).astype(np.uint16),
}


@pytest.fixture
def mask(tmp_path):
    """The phantom's reference mask, whose image is written to `tmp_path`."""
    write_image(tmp_path / "images" / "a.png", get_windowed_slice())
    return get_phantom().infection[MIDDLE_SLICE_INDEX].astype(np.uint8)


def read_first_slice(directory, **choices):
    return read_dataset(directory, **choices).slices[0].load_arrays()


@pytest.mark.parametrize("encoding", PNG_ENCODERS)
def test_png_encoding_preserves_mask(encoding, mask, tmp_path):
    write_image(tmp_path / "masks" / "a.png", PNG_ENCODERS[encoding](mask))
    assert np.array_equal(read_first_slice(tmp_path).infection, mask)


@pytest.mark.parametrize("encoding", MULTI_CLASS_ENCODERS)
def test_selected_classes_are_merged(encoding, mask, tmp_path):
    labels = MULTI_CLASS_ENCODERS[encoding](mask)
    write_image(tmp_path / "masks" / "a.png", labels)
    classes = tuple(np.unique(labels)[1:].tolist())
    assert np.array_equal(read_first_slice(tmp_path, infection_labels=classes).infection, mask)


@pytest.mark.parametrize("quality", [75, 100])
def test_grayscale_jpeg_preserves_mask(quality, mask, tmp_path):
    write_image(tmp_path / "masks" / "a.jpg", mask * 255, quality=quality)
    assert np.array_equal(read_first_slice(tmp_path).infection, mask)


@pytest.mark.parametrize("background", [0, 255])
@pytest.mark.parametrize("color", [(255, 0, 0), (0, 255, 0), (0, 0, 255)])
def test_color_jpeg_preserves_lesions(color, background, mask, tmp_path):
    write_image(tmp_path / "masks" / "a.jpg", np.uint8([(background,) * 3, color])[mask])
    assert PixelCounts.from_masks(read_first_slice(tmp_path).infection, mask > 0).dice > 0.97


def test_jpeg_with_several_classes_is_rejected(mask, tmp_path):
    labels = np.zeros_like(mask)
    labels[100:125, 60:85], labels[140:150, 170:180] = 255, 100
    write_image(tmp_path / "masks" / "a.jpg", labels)
    assert "several classes, blurred together" in read_dataset(tmp_path).problems[0]


def test_lung_and_opacity_classes_require_a_choice(mask, tmp_path):
    lungs = get_phantom().lungs[MIDDLE_SLICE_INDEX]
    labels = np.where(mask, 3, lungs * (1 + (np.arange(256) > 128))).astype(np.uint8)
    write_image(tmp_path / "masks" / "a.png", labels)
    with pytest.raises(MixedClassesError, match=r"classes 1, 2, 3;.* In masks/a\.png"):
        read_dataset(tmp_path)
    arrays = read_first_slice(tmp_path, infection_labels=(3,), lung_labels=(1, 2))
    assert np.array_equal(arrays.infection, mask) and np.array_equal(arrays.lungs, lungs)


@pytest.mark.parametrize(
    "mask_names", ["1 255 16-bit palette-1 palette-white white red", "1 255 palette-2", "3 3"]
)
def test_encodings_of_a_binary_mask_are_one_class(mask_names, tmp_path):
    encoded_masks = [SMALL_MASKS[name] for name in mask_names.split()]
    dataset = open_dataset(write_patients(tmp_path, encoded_masks))
    masks = [labelled.load_arrays().infection for labelled in dataset.slices]
    assert np.array_equal(masks, [LESION] * len(encoded_masks))


@pytest.mark.parametrize(
    "mask_names", ["two-classes 1", "1 3", "2 255", "palette-1 palette-2", "red blue"]
)
def test_several_classes_require_a_choice(mask_names, tmp_path):
    source = write_patients(tmp_path, [SMALL_MASKS[name] for name in mask_names.split()])
    with pytest.raises(MixedClassesError, match="--infection-label"):
        open_dataset(source)
