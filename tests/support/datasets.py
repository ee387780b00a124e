"""Write small data sets, and read them back."""

import numpy as np
from PIL import Image

from bcs.datasets.data_source import DataSource
from bcs.datasets.dataset import open_dataset

LESION = np.pad(np.ones((6, 6), np.uint8), 13)
SECOND_LESION = np.roll(LESION, 8, axis=0)


def read_dataset(path, **choices):
    return open_dataset(DataSource(str(path), **choices))


def list_slice_records(dataset):
    return [
        (labelled.name, labelled.patient, labelled.split, labelled.source, labelled.infected)
        for labelled in dataset.slices
    ]


def write_image(path, image, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(path, **options)


def write_pairs(directory, masks_by_name):
    """Write each 32 × 32 mask with a uniform image, and return the data source."""
    for name, mask in masks_by_name.items():
        write_image(directory / "images" / f"{name}.png", Image.new("L", (32, 32), 200))
        write_image(directory / "masks" / f"{name}.png", mask)
    return DataSource(str(directory))


def write_patients(directory, masks):
    """Write one slice per mask, for the patients P0, P1 and so on."""
    return write_pairs(directory, {f"P{index}_1": mask for index, mask in enumerate(masks)})


def write_indexed_dataset(
    directory, rows, header="name,patient,scan,slice,spacing_mm", size_by_name=None
):
    """Write index.csv and a blank pair for each name in `rows`, and return the slices."""
    for name in {row.split(",")[0] for row in rows}:
        size = (size_by_name or {}).get(name, 32)
        for subdirectory in ("images", "masks"):
            write_image(directory / subdirectory / f"{name}.png", Image.new("L", (size, size)))
    (directory / "index.csv").write_text("\n".join([header, *rows]))
    return read_dataset(directory).slices
