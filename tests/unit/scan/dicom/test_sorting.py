"""Grouping DICOM frames into series."""

import shutil

import cv2
import numpy as np
import pytest

import bcs
from tests.support.phantoms import (
    create_dicom_series,
    create_dicom_slice,
    get_phantom,
    write_dicom_series,
)
from tests.support.scans import list_slice_counts


@pytest.mark.parametrize(
    "first_indices, second_indices, expected",
    [
        (range(8), range(8, 16), [16]),
        (range(8), range(9, 16), [15]),
        (range(8), range(7, 16), [16]),
        (range(4), range(11, 16), [4, 5]),
        (range(0, 16, 2), [5], [1, 8]),
    ],
)
def test_directories_with_equal_ids_are_merged_only_if_contiguous(
    first_indices, second_indices, expected, tmp_path
):
    for directory, indices in (("a", first_indices), ("b", second_indices)):
        write_dicom_series([create_dicom_slice(index) for index in indices], tmp_path / directory)
    assert list_slice_counts(tmp_path) == expected


def test_repeated_acquisition_does_not_split_a_sequential_scan(tmp_path):
    blocks = [create_dicom_slice(index, AcquisitionNumber=7 + index // 4) for index in range(16)]
    repeated = [create_dicom_slice(index, AcquisitionNumber=11) for index in range(12, 16)]
    assert list_slice_counts(write_dicom_series(blocks + repeated, tmp_path)) == [4, 16]


def test_duplicates_without_positions_are_skipped(tmp_path):
    write_dicom_series(create_dicom_series(ImagePositionPatient=None)[:4], tmp_path)
    for path in list(tmp_path.iterdir()):
        shutil.copy(path, f"{path} (1)")
    assert list_slice_counts(tmp_path) == [4]


def test_slice_without_a_position_is_skipped_and_geometry_is_kept(tmp_path):
    series = [*create_dicom_series()[:7], create_dicom_slice(7, ImagePositionPatient=None)]
    scan = bcs.read_scan(write_dicom_series(series, tmp_path))
    assert scan.slice_count == 7 and scan.voxel_ml is not None
    assert "without a position" in scan.skipped_messages[0]


@pytest.mark.parametrize(
    "soft_tags",
    [{"ConvolutionKernel": "SOFT"}, {"SliceThickness": 5}, {"WindowWidth": 400}, {}],
    ids=lambda tags: next(iter(tags), "identical-headers"),
)
def test_two_reconstructions_under_one_uid_are_separated(soft_tags, tmp_path):
    sharp = get_phantom().scan.pixels
    soft = np.stack([cv2.GaussianBlur(hu, (0, 0), 1) for hu in sharp])
    series = [create_dicom_slice(index, hu, **soft_tags) for index, hu in enumerate(soft)]
    found = bcs.find_scans(write_dicom_series(series + create_dicom_series(), tmp_path))
    volumes = [found.read(candidate).pixels.tobytes() for candidate in found.candidates]
    assert sorted(volumes) == sorted([sharp.tobytes(), soft.tobytes()])


def test_kernel_change_does_not_split_a_series(tmp_path):
    series = [create_dicom_slice(index, ConvolutionKernel=f"K{index // 8}") for index in range(16)]
    assert list_slice_counts(write_dicom_series(series, tmp_path)) == [16]


@pytest.mark.parametrize(
    "indices, keyword", [((3, 4, 5), "PatientID"), ((3, 4, 5), "SeriesNumber"), ((1, 2, 9), None)]
)
def test_unrelated_single_slice_series_are_not_merged(indices, keyword, tmp_path):
    series = [
        create_dicom_slice(
            index, SeriesInstanceUID=f"1.2.{index}", **{keyword or "KVP": str(index)}
        )
        for index in indices
    ]
    assert list_slice_counts(write_dicom_series(series, tmp_path)) == [1, 1, 1]
