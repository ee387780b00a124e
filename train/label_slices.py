"""Extend a copy of a data set with model-labelled masks. Its `test` split is not read.

python train/label_slices.py lungs DATASET MODEL...
python train/label_slices.py unlabelled DATASET IMAGE_DIRECTORY MODEL...
python train/label_slices.py hard-negatives DATASET MODEL...

DATASET is laid out like `covid-ct`, and is changed in place.
"""

import csv
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import typer

from bcs import Scan, Segmenter
from bcs.analysis.metrics import PixelCounts
from bcs.preprocessing import get_input_shape, resize

THREAD_COUNT = 16
MIN_LUNG_PEAK, MIN_OPACITY_PEAK = 0.95, 0.85  # of a connected component's probability
MIN_MODEL_DICE = 0.65
# The unlabelled files have no patient IDs, but consecutive files mostly share a patient.
SLICES_PER_GROUP = 30
HARD_NEGATIVE_PROBABILITY, MIN_HARD_NEGATIVE_PIXELS = 0.15, 20

Row = dict[str, str]
app = typer.Typer(help=__doc__)


@app.command("lungs")
def label_lungs(dataset: Path, models: list[Path]) -> None:
    """Add the missing lung masks, and add the lesions to every lung mask."""
    segmenters = [Segmenter(model) for model in models]

    def label_row(row: Row) -> bool:
        path = dataset / "lungs" / f"{row['name']}.png"
        is_missing = not path.exists()
        if is_missing:
            probability = predict_maps(segmenters, read_slice(dataset, row))[:, 1].mean(0)
            lungs = apply_hysteresis(probability, MIN_LUNG_PEAK)
        else:
            lungs = read_image(path) > 0
        write_mask(path, lungs | (read_image(dataset / "masks" / path.name) > 0))
        return is_missing

    rows = [row for row in read_index(dataset) if row["split"] != "test"]
    print(f"Added {sum(map_in_threads(label_row, rows))} lung masks.")


@app.command("unlabelled")
def label_unlabelled(dataset: Path, image_directory: Path, models: list[Path]) -> None:
    """Add the images on which the models agree. They must be cropped to the lungs."""
    segmenters = [Segmenter(model) for model in models]
    paths = sorted(image_directory.glob("*.jpg"))

    def label_image(index: int) -> Row | None:
        path = paths[index]
        maps = predict_maps(segmenters, read_image(path))
        probability, lung_probability = maps.mean(0)
        infection = apply_hysteresis(probability, MIN_OPACITY_PEAK)
        if infection.any():
            is_reliable = all(
                PixelCounts.from_masks(plane > 0.5, infection).dice >= MIN_MODEL_DICE
                for plane in maps[:, 0]
            )
        else:  # a COVID-19 patient's empty mask may be a false negative
            is_reliable = "non_covid" in path.name and maps[:, 0].max() < 0.5
        if not is_reliable:
            return None
        shutil.copyfile(path, dataset / "images" / path.name)
        write_mask(dataset / "masks" / f"{path.stem}.png", infection)
        write_mask(dataset / "lungs" / f"{path.stem}.png", (lung_probability > 0.5) | infection)
        patient = f"unlabelled{index // SLICES_PER_GROUP}"
        return {"name": path.stem, "patient": patient, "source": "model-labelled", "split": "train"}

    added = [row for row in map_in_threads(label_image, range(len(paths))) if row]
    write_index(dataset, [*read_index(dataset), *added])
    print(f"Added {len(added)} of {len(paths)} images.")


@app.command("hard-negatives")
def mine_hard_negatives(dataset: Path, models: list[Path]) -> None:
    """Set `source` to `hard-negative` for slices without opacity that yield false positives."""
    segmenters = [Segmenter(model) for model in models]

    def is_hard(row: Row) -> bool:
        scan = Scan("", read_slice(dataset, row)[None])
        results = (
            segmenter.segment(scan, threshold=HARD_NEGATIVE_PROBABILITY) for segmenter in segmenters
        )
        return any(result.infection.sum() > MIN_HARD_NEGATIVE_PIXELS for result in results)

    rows = read_index(dataset)
    negatives = [row for row in rows if row["split"] != "test" and row["infected"] == "0"]
    flags = map_in_threads(is_hard, negatives)
    for row, flag in zip(negatives, flags, strict=True):
        if flag:
            row["source"] = "hard-negative"
    write_index(dataset, rows)
    print(f"Found {sum(flags)} hard negatives among {len(negatives)} slices.")


def predict_maps(segmenters: Sequence[Segmenter], image: np.ndarray) -> np.ndarray:
    """Return (model, opacity or lung, rows, columns), averaged with the mirrored image's."""
    predictions = []
    for segmenter in segmenters:
        view = resize(image, get_input_shape(image.shape[0], image.shape[1], segmenter.info.size))
        maps = segmenter.backend.run(np.stack([view, view[:, ::-1]]))
        pairs = (maps[name] / np.float32(255) for name in ("probability", "lung"))
        predictions.append(
            [resize((pair[0] + pair[1, :, ::-1]) / 2, image.shape) for pair in pairs]
        )
    return np.array(predictions)


def apply_hysteresis(probability: np.ndarray, min_peak: float) -> np.ndarray:
    labels = cv2.connectedComponents((probability > 0.5).view(np.uint8))[1]
    return np.isin(labels, np.unique(labels[probability > min_peak]))


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    with ThreadPoolExecutor(THREAD_COUNT) as pool:
        return list(pool.map(function, items))


def read_image(path: Path) -> np.ndarray:
    return np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))


def read_slice(dataset: Path, row: Row) -> np.ndarray:
    return read_image(dataset / "images" / f"{row['name']}.jpg")


def write_mask(path: Path, mask: np.ndarray) -> None:
    cv2.imwrite(str(path), mask * np.uint8(255))


def read_index(dataset: Path) -> list[Row]:
    with (dataset / "index.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def write_index(dataset: Path, rows: list[Row]) -> None:
    with (dataset / "index.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    app()
