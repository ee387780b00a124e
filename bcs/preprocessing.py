"""Image preprocessing, shared by training, evaluation and inference."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from bcs.thresholding import apply_threshold

INPUT_MULTIPLE = 32  # the network's largest stride
# The window of the training slices. It is fixed: no display setting reaches the network.
WINDOW_HU = (-1250.0, 250.0)
MIN_HU = -1024  # lower values are padding, and are clipped to air
LUNG_MARGIN = 0.08  # a fraction of the lungs' longer side, added on every edge
MIN_BOX_SIZE = 256  # pixels, at most half the slice; limits the magnification of an apex


class Box(NamedTuple):
    """A rectangular crop of a slice, in pixels."""

    top: int
    left: int
    rows: int
    columns: int

    @classmethod
    def from_shape(cls, shape: tuple[int, ...]) -> Box:
        """Return the box that covers the last two axes of `shape`."""
        return cls(0, 0, shape[-2], shape[-1])

    @property
    def window(self) -> tuple[slice, slice]:
        """The row and column slices that index the box."""
        return slice(self.top, self.top + self.rows), slice(self.left, self.left + self.columns)

    def rotate(self, turn_count: int, shape: tuple[int, ...]) -> Box:
        """Return the box after `np.rot90` of a slice of `shape` by `turn_count` quarter turns."""
        box, (rows, columns) = self, shape[-2:]
        for _ in range(turn_count % 4):
            box = Box(columns - box.left - box.columns, box.top, box.columns, box.rows)
            rows, columns = columns, rows
        return box


def apply_network_window(hu: np.ndarray) -> np.ndarray:
    """Map Hounsfield units in `WINDOW_HU` to uint8."""
    min_hu, max_hu = WINDOW_HU
    scale = 255 / (max_hu - min_hu)
    return cv2.convertScaleAbs(np.maximum(hu, MIN_HU), alpha=scale, beta=-min_hu * scale)


def to_windowed_image(plane: np.ndarray) -> np.ndarray:
    """Return `plane` as uint8. A uint8 input is assumed to be in a lung window already."""
    return plane if plane.dtype == np.uint8 else apply_network_window(plane)


def get_lung_box(lungs: np.ndarray) -> Box:
    """Return the bounding box of `lungs` with a margin, or the whole slice if it is empty."""
    left, top, columns, rows = cv2.boundingRect(lungs.astype(np.uint8))
    if not rows:
        return Box.from_shape(lungs.shape)
    margin = LUNG_MARGIN * max(rows, columns)
    min_size = min(min(lungs.shape) / 2, max(MIN_BOX_SIZE, 0.75 * max(rows, columns)))

    def expand_interval(start: int, length: int, limit: int) -> tuple[int, int]:
        new_length = min(round(max(length + 2 * margin, min_size)), limit)
        return min(max(start - (new_length - length) // 2, 0), limit - new_length), new_length

    top, rows = expand_interval(top, rows, lungs.shape[0])
    left, columns = expand_interval(left, columns, lungs.shape[1])
    return Box(top, left, rows, columns)


def get_input_shape(height: float, width: float, size: int) -> tuple[int, int]:
    """Return a shape of about `size`² pixels with the aspect ratio of `height` by `width`."""
    stretch = min(max(math.sqrt(height / width), 0.5), 2.0)
    rows, columns = (
        max(round(side / INPUT_MULTIPLE), 1) * INPUT_MULTIPLE
        for side in (size * stretch, size / stretch)
    )
    return rows, columns


def resize(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resample to `shape`: by area when downsampling, otherwise bilinearly."""
    is_downsampling = shape[0] < image.shape[0] and shape[1] < image.shape[1]
    interpolation = cv2.INTER_AREA if is_downsampling else cv2.INTER_LINEAR
    return cv2.resize(image, (shape[1], shape[0]), interpolation=interpolation)


def resize_mask(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resample a boolean `mask`, keeping the pixels that it covers by half or more."""
    return apply_threshold(resize(mask * np.uint8(255), shape))


def to_network_input(images: np.ndarray) -> np.ndarray:
    """Convert uint8 (batch, rows, columns) to float32 (batch, 1, rows, columns) in [0, 1]."""
    return images[:, None].astype(np.float32) / 255
