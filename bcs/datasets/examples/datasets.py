"""Two example data sets: MedSeg's labelled slices, and synthetic phantoms."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath

import numpy as np

from bcs.datasets.examples.downloads import download_files, list_remote_files
from bcs.datasets.phantom import create_phantom
from bcs.export.tables import encode_csv
from bcs.paths import get_data_directory
from bcs.preprocessing import apply_network_window
from bcs.rendering.images import encode_png
from bcs.storage import write_atomic

PHANTOM_SPLITS = ("train",) * 8 + ("val", "test") * 2


def get_medseg_directory() -> Path:
    return get_data_directory("downloads") / "medseg"


def get_phantom_directory() -> Path:
    return get_data_directory("datasets") / "synthetic-phantoms"


def is_dataset_complete(directory: Path) -> bool:
    """Test for index.csv, which is written last."""
    return (directory / "index.csv").is_file()


def download_medseg(on_progress: Callable[[float], object] = lambda fraction: None) -> Path:
    """Download MedSeg's slices, write their index, and return their directory."""
    download_files(list_remote_files("medseg/"), "The MedSeg data set", on_progress)
    rows = [
        {
            "name": PurePosixPath(image.file).stem,
            "patient": image.patient,
            "split": image.split,
            "source": "sirm",
        }
        for image in list_remote_files("medseg/images/")
    ]
    directory = get_medseg_directory()
    write_atomic(directory / "index.csv", encode_csv(rows))
    return directory


def write_phantom_dataset(directory: Path, slice_count: int = 8, image_size: int = 256) -> Path:
    """Write one phantom per entry of `PHANTOM_SPLITS` as PNG files, and return `directory`."""
    rows = []
    for seed, split in enumerate(PHANTOM_SPLITS, start=1):  # seed 0 is the default phantom
        phantom = create_phantom(seed, slice_count, image_size, lesion_count=10)
        patient = f"phantom{seed:02}"
        for index, pixels in enumerate(phantom.scan.pixels):
            name = f"{patient}_{index:02}"
            images = {
                "images": apply_network_window(pixels),
                "masks": phantom.infection[index] * np.uint8(255),
                "lungs": phantom.lungs[index] * np.uint8(255),
            }
            for subdirectory, image in images.items():
                (directory / subdirectory).mkdir(parents=True, exist_ok=True)
                (directory / subdirectory / f"{name}.png").write_bytes(encode_png(image))
            rows.append({"name": name, "patient": patient, "split": split, "source": "synthetic"})
    write_atomic(directory / "index.csv", encode_csv(rows))
    return directory
