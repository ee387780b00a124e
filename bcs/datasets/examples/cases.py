"""The example cases that Inspect and Learn offer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import PurePosixPath

import numpy as np

from bcs.datasets.examples.downloads import RemoteFile, download_files, list_remote_files
from bcs.datasets.phantom import Phantom, create_phantom
from bcs.scan.discovery import read_scan
from bcs.scan.files import list_files
from bcs.scan.scan import Scan

PHANTOM_CASE_ID = "phantom"
RICORD_CREDIT = "Tsai et al., MIDRC-RICORD-1A, TCIA, doi:10.7937/VTW4-X588. CC BY-NC 4.0."
STONY_BROOK_CREDIT = (
    "Saltz et al., COVID-19-NY-SBU, TCIA, doi:10.7937/TCIA.BBAG-2923. CC BY 4.0. "
    "The description is model-labelled."
)
MEDSEG_CREDIT = (
    "Labelled by MedSeg's radiologist (COVID-19 CT segmentation dataset), on scans from the "
    "Italian Society of Medical and Interventional Radiology. Treat as CC BY-NC-SA."
)
SLICE_TITLES = {
    "A046441": "Opacity through most of both lungs",
    "A002304": "Diffuse opacity",
    "A056642": "Patchy opacity",
    "A048383": "Little opacity",
}


@dataclass(frozen=True)
class ExampleCase:
    title: str
    credit: str
    files: list[RemoteFile]  # empty for the phantom; the image and its mask if `has_reference`
    has_reference: bool = False

    @property
    def is_downloaded(self) -> bool:
        return all(file.path.is_file() for file in self.files)

    def load_scan(
        self, on_progress: Callable[[float], object] = lambda fraction: None
    ) -> tuple[Scan, np.ndarray | None]:
        """Return the scan and its reference mask, if any. Missing files are downloaded."""
        if not self.files:
            return get_default_phantom().scan, None
        download_files(self.files, self.title, on_progress)
        first_path = self.files[0].path
        is_series = len(self.files) > 2
        scan = replace(read_scan(first_path.parent if is_series else first_path), name=self.title)
        if not self.has_reference:
            return scan, None
        from bcs.scan.mask import read_opacity_mask

        return scan, read_opacity_mask(list_files(self.files[1].path)[0], scan)


@cache
def get_default_phantom() -> Phantom:
    return create_phantom()


@cache
def get_example_cases() -> dict[str, ExampleCase]:
    """Return the cases by ID. Learn's links contain these IDs."""
    cases = {
        PHANTOM_CASE_ID: ExampleCase(
            "Synthetic phantom", "Generated here. It is not a patient.", []
        ),
        "series": ExampleCase(
            "A whole chest, 62 slices", RICORD_CREDIT, list_remote_files("covid-series/")
        ),
    }
    for case_id, title in SLICE_TITLES.items():
        files = list_remote_files(f"covid-slices/{case_id}")
        cases[case_id] = ExampleCase(title, STONY_BROOK_CREDIT, files)
    for image in list_remote_files("medseg/images/"):
        if image.split == "test":
            case_id = PurePosixPath(image.file).stem
            files = [image, *list_remote_files(f"medseg/masks/{case_id}.")]
            cases[case_id] = ExampleCase(
                f"Labelled slice {case_id}", MEDSEG_CREDIT, files, has_reference=True
            )
    return cases
