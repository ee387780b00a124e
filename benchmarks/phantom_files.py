"""One synthetic chest, encoded as DICOM and NIfTI files. The tests share these writers."""

import zipfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from pydicom import Dataset, uid

from bcs.datasets.phantom import Phantom, create_phantom
from bcs.preprocessing import apply_network_window

PATIENT_TAGS = {
    "PatientName": "Quux^Zelda",
    "PatientID": "ID-424242",
    "PatientBirthDate": "19470523",
}
# Substrings of PATIENT_TAGS that must not reach the screen, a log or an export.
PATIENT_IDENTIFIERS = (b"Quux", b"424242", b"19470523")
SLICE_COUNT, IMAGE_SIZE = 16, 256
MIDDLE_SLICE_INDEX = 9
PIXEL_SPACING_MM, SLICE_SPACING_MM = 360 / IMAGE_SIZE, 290 / SLICE_COUNT


@cache
def get_phantom() -> Phantom:
    return create_phantom(seed=0, slice_count=SLICE_COUNT, image_size=IMAGE_SIZE)


def get_windowed_slice() -> np.ndarray:
    return apply_network_window(get_phantom().scan.pixels[MIDDLE_SLICE_INDEX])


def create_dicom_slice(
    index: int = MIDDLE_SLICE_INDEX, hu: np.ndarray | None = None, **tags: Any
) -> Dataset:
    """Encode slice `index` of the phantom, or `hu` at its position. `tags` override the header."""
    hu = get_phantom().scan.pixels[index] if hu is None else hu
    dataset = Dataset()
    dataset.SOPClassUID = uid.CTImageStorage
    dataset.set_pixel_data((hu + 1024).astype(np.int16), "MONOCHROME2", 16)
    _set_tags(
        dataset,
        {
            **PATIENT_TAGS,
            "Modality": "CT",
            "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
            "StudyInstanceUID": "1.2.3",
            "SeriesInstanceUID": "1.2.3.4",
            "FrameOfReferenceUID": "1.2.3.5",
            "StudyDate": "20200401",
            "SeriesDescription": "CHEST",
            "InstanceNumber": index + 1,
            "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
            "ImagePositionPatient": _get_slice_origin(index),
            "PixelSpacing": [PIXEL_SPACING_MM, PIXEL_SPACING_MM],
            "SliceThickness": 1.25,
            "RescaleSlope": 1,
            "RescaleIntercept": -1024,
            **tags,
        },
    )
    return dataset


def create_dicom_series(**tags: Any) -> list[Dataset]:
    return [create_dicom_slice(index, **tags) for index in range(SLICE_COUNT)]


def create_reoriented_series(
    flip_rows: bool = False, flip_columns: bool = False, transpose: bool = False
) -> list[Dataset]:
    """Encode the same voxels at the same patient coordinates, in another storage orientation."""
    series = []
    for index, hu in enumerate(get_phantom().scan.pixels):
        origin = np.array(_get_slice_origin(index))
        row_direction, column_direction = np.eye(3)[:2]
        if flip_rows:
            origin = origin + column_direction * (IMAGE_SIZE - 1) * PIXEL_SPACING_MM
            hu, column_direction = hu[::-1], -column_direction
        if flip_columns:
            origin = origin + row_direction * (IMAGE_SIZE - 1) * PIXEL_SPACING_MM
            hu, row_direction = hu[:, ::-1], -row_direction
        if transpose:
            hu, row_direction, column_direction = hu.T, column_direction, row_direction
        series.append(
            create_dicom_slice(
                index,
                hu,
                ImagePositionPatient=[*origin],
                ImageOrientationPatient=[*row_direction, *column_direction],
            )
        )
    return series


def create_enhanced_dicom() -> Dataset:
    """Encode one multi-frame file, with shuffled frames and a different intercept on each."""
    order = np.random.default_rng(2).permutation(SLICE_COUNT)
    dataset = create_dicom_slice(0)
    dataset.SOPClassUID = uid.EnhancedCTImageStorage
    stored_values = get_phantom().scan.pixels[order] + 1024 + order[:, None, None]
    dataset.set_pixel_data(stored_values.astype(np.int16), "MONOCHROME2", 16)
    dataset.SharedFunctionalGroupsSequence = _create_sequence(
        PlaneOrientationSequence=_create_sequence(ImageOrientationPatient=[1, 0, 0, 0, 1, 0]),
        PixelMeasuresSequence=_create_sequence(
            PixelSpacing=[PIXEL_SPACING_MM] * 2, SliceThickness=1.25
        ),
    )
    dataset.PerFrameFunctionalGroupsSequence = [
        _create_sequence(
            PlanePositionSequence=_create_sequence(ImagePositionPatient=_get_slice_origin(index)),
            PixelValueTransformationSequence=_create_sequence(
                RescaleSlope=1, RescaleIntercept=-1024 - index
            ),
        )[0]
        for index in order.tolist()
    ]
    for keyword in ("ImageOrientationPatient", "ImagePositionPatient", "PixelSpacing"):
        del dataset[keyword]
    del dataset.RescaleSlope, dataset.RescaleIntercept, dataset.SliceThickness
    return dataset


def write_dicom(dataset: Dataset, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.preamble = bytes(128)
    dataset.file_meta.MediaStorageSOPClassUID = dataset.SOPClassUID
    dataset.save_as(path)
    return path


def write_dicom_series(datasets: Sequence[Dataset], directory: Path, prefix: str = "IM") -> Path:
    """Write `datasets` under shuffled names, so that a reader cannot rely on the name order."""
    file_numbers = np.random.default_rng(1).permutation(len(datasets))
    for file_number, dataset in zip(file_numbers, datasets, strict=True):
        write_dicom(dataset, directory / f"{prefix}{file_number}")
    return directory


def create_nifti(volume: np.ndarray | None = None, axis_codes: str = "RAS") -> nibabel.Nifti1Image:
    """Encode the phantom, or `volume` on its grid, with the voxel axes in `axis_codes` order."""
    volume = get_phantom().scan.pixels if volume is None else volume
    affine = np.diag([-PIXEL_SPACING_MM, -PIXEL_SPACING_MM, -SLICE_SPACING_MM, 1])
    affine[:3, 3] = 180, 180, -SLICE_SPACING_MM / 2
    transform = nibabel.orientations.ornt_transform(
        nibabel.orientations.io_orientation(affine), nibabel.orientations.axcodes2ornt(axis_codes)
    )
    return nibabel.Nifti1Image(volume.T, affine).as_reoriented(transform)


def write_nifti(image: nibabel.Nifti1Image, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(path)
    return path


def zip_directory(directory: Path, path: Path) -> Path:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in directory.rglob("*"):
            archive.write(file, file.relative_to(directory))
    return path


def _get_slice_origin(index: int) -> list[float]:
    return [-180, -180, -(index + 0.5) * SLICE_SPACING_MM]


def _set_tags(dataset: Dataset, tags: dict[str, Any]) -> None:
    for keyword, value in tags.items():
        setattr(dataset, keyword, value)


def _create_sequence(**tags: Any) -> list[Dataset]:
    """Return a DICOM sequence of one item."""
    item = Dataset()
    _set_tags(item, tags)
    return [item]
