"""Print how a model's patient Dice changes on corrupted slices, as a Markdown table.

python train/robustness.py DATASET [--split test] [--model RUN]
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import typer

from bcs import Scan, Segmenter, corruptions
from bcs.datasets.data_source import DataSource
from bcs.datasets.dataset import open_dataset
from bcs.datasets.labelled_slice import LabelledSlice, SliceArrays
from bcs.evaluation.estimates import estimate_differences
from bcs.evaluation.evaluator import evaluate_model
from bcs.lesson.stress import StressParameters
from bcs.preprocessing import WINDOW_HU, resize
from bcs.thresholding import apply_threshold

MIN_CROP_SIZE = 64

ImageTransform = Callable[[np.ndarray], np.ndarray]
Corruption = Callable[[SliceArrays], SliceArrays]


def round_to_uint8(image: np.ndarray) -> np.ndarray:
    return np.rint(image).clip(0, 255).astype(np.uint8)


def transform_intensity(transform: ImageTransform, arrays: SliceArrays) -> SliceArrays:
    return arrays._replace(image=transform(arrays.image))


def transform_geometry(transform: ImageTransform, arrays: SliceArrays) -> SliceArrays:
    """Transform the image and its opacity mask alike, and drop the lung mask."""
    infection = apply_threshold(transform(arrays.infection * np.uint8(255)))
    return SliceArrays(transform(arrays.image), infection, None)


def change_window(image: np.ndarray, width: int, level: int) -> np.ndarray:
    hu = np.interp(np.arange(256), (0, 255), WINDOW_HU)
    return round_to_uint8(255 * corruptions.apply_window(hu, width=width, level=level))[image]


def add_noise(image: np.ndarray) -> np.ndarray:
    return StressParameters(noise_hu=40).apply_to_scan(Scan("", image[None])).pixels[0]


def change_kernel(image: np.ndarray, amount: float) -> np.ndarray:
    filtered = corruptions.apply_unsharp_mask(image.astype(np.float32), sigma=1.2, amount=amount)
    return round_to_uint8(filtered)


def halve_resolution(image: np.ndarray) -> np.ndarray:
    return resize(image, (image.shape[0] // 2, image.shape[1] // 2))


def rotate_image(image: np.ndarray) -> np.ndarray:
    rows, columns = image.shape
    matrix = cv2.getRotationMatrix2D((columns / 2, rows / 2), 10, 1)
    return cv2.warpAffine(image, matrix, (columns, rows))


def crop_to_lungs(segmenter: Segmenter, arrays: SliceArrays) -> SliceArrays:
    """Crop without a margin, unless a side of the crop would be under `MIN_CROP_SIZE`."""
    lungs = arrays.lungs
    if lungs is None:
        lungs = segmenter.segment(Scan("", arrays.image[None])).lungs[0]
    left, top, columns, rows = cv2.boundingRect((lungs | arrays.infection).astype(np.uint8))
    if min(rows, columns) < MIN_CROP_SIZE:
        return arrays
    window = np.s_[top : top + rows, left : left + columns]
    return transform_geometry(lambda image: image[window].copy(), arrays)


def create_corruptions(segmenter: Segmenter) -> dict[str, Corruption]:
    intensity_transforms: dict[str, ImageTransform] = {
        **{
            f"Window W {width}, L −{-level}": partial(change_window, width=width, level=level)
            for width in (1200, 2000)
            for level in (-700, -400)
        },
        "Noise of 40 HU": add_noise,
        "Soft kernel (Gaussian, 1.2 px)": partial(change_kernel, amount=-1),
        "Sharp kernel (unsharp mask, 1.2 px, 150%)": partial(change_kernel, amount=1.5),
        "JPEG at quality 60": partial(corruptions.compress_jpeg, quality=60),
    }
    return {
        **{
            name: partial(transform_intensity, transform)
            for name, transform in intensity_transforms.items()
        },
        "Half resolution": partial(transform_geometry, halve_resolution),
        "Rotation by 10°": partial(transform_geometry, rotate_image),
        "A tight crop to the lungs": partial(crop_to_lungs, segmenter),
    }


def corrupt_slice(labelled: LabelledSlice, corruption: Corruption) -> LabelledSlice:
    return replace(labelled, load_arrays=lambda: corruption(labelled.load_arrays()))


def main(dataset: Path, split: str = "test", model: Path | None = None) -> None:
    segmenter = Segmenter(model)
    slices = open_dataset(DataSource(str(dataset)), splits=(split,)).get_split(split)
    positive_patients = {labelled.patient for labelled in slices if labelled.infected}
    slices = [labelled for labelled in slices if labelled.patient in positive_patients]
    baseline = evaluate_model(segmenter, slices, dataset.name, split)
    print("| Change | Change in patient Dice (95% interval) |\n| --- | --- |")
    for name, corruption in create_corruptions(segmenter).items():
        corrupted_slices = [corrupt_slice(labelled, corruption) for labelled in slices]
        evaluation = evaluate_model(segmenter, corrupted_slices, dataset.name, split)
        difference = estimate_differences(baseline, evaluation)["patient_dice"]
        print(f"| {name} | {difference.format_value('+')} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
