"""A decoded training slice, from which samples are synthesized and cropped."""

from typing import NamedTuple

import cv2
import numpy as np

from bcs.datasets.labelled_slice import LabelledSlice
from bcs.preprocessing import Box, get_lung_box, resize


class SourceSlice(NamedTuple):
    """Masks are uint8, 0 or 255. The intensity levels adapt synthesis to any lung window."""

    image: np.ndarray
    infection: np.ndarray
    lungs: np.ndarray | None
    box: Box
    aerated_level: float
    tissue_level: float
    thumbnail: np.ndarray

    @property
    def box_side(self) -> float:
        return float(np.sqrt(self.box.rows * self.box.columns))


def load_source_slice(labelled: LabelledSlice, crop_to_lungs: bool) -> SourceSlice:
    image, infection, lungs = labelled.load_arrays()
    lung_region = lungs if lungs is not None and lungs.any() else _estimate_lungs(image)
    box = get_lung_box(lung_region | infection) if crop_to_lungs else Box.from_shape(image.shape)
    sample = image[::4, ::4]
    aerated = sample[(lung_region & ~infection)[::4, ::4]]
    tissue = sample[sample > 150]
    return SourceSlice(
        image,
        infection * np.uint8(255),
        None if lungs is None else lungs * np.uint8(255),
        box,
        aerated_level=float(np.percentile(aerated, 40)) if aerated.size else 65.0,
        tissue_level=float(np.percentile(tissue, 65)) if tissue.size else 215.0,
        thumbnail=resize(image, (64, 64)),
    )


def get_bounding_window(mask: np.ndarray, margin: int = 6) -> tuple[slice, slice]:
    """Return the bounding box of `mask` plus `margin`; synthesis is much faster inside it."""
    left, top, columns, rows = cv2.boundingRect(mask)
    return (
        slice(max(top - margin, 0), top + rows + margin),
        slice(max(left - margin, 0), left + columns + margin),
    )


def _estimate_lungs(image: np.ndarray) -> np.ndarray:
    """Return the dark regions inside the body, to position crops where there is no lung mask."""
    bright = cv2.threshold(cv2.blur(image, (9, 9)), 0, 1, cv2.THRESH_OTSU)[1]
    contours = cv2.findContours(bright, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    body = np.zeros_like(bright)
    if contours:
        cv2.fillConvexPoly(body, cv2.convexHull(max(contours, key=cv2.contourArea)), (1,))
    return cv2.morphologyEx(body * (1 - bright), cv2.MORPH_OPEN, np.ones((21, 21), np.uint8)) > 0
