"""The image and mask formats of a data set, and the checks on their values."""

import numpy as np
import pytest
from PIL import Image

import bcs
from bcs.preprocessing import apply_network_window
from tests.support.datasets import read_dataset, write_image
from tests.support.file_writers import create_itk_image, write_itk_image
from tests.support.phantoms import (
    MIDDLE_SLICE_INDEX,
    create_dicom_series,
    create_dicom_slice,
    create_enhanced_dicom,
    create_nifti,
    create_reoriented_series,
    get_phantom,
    get_windowed_slice,
    write_dicom,
    write_dicom_series,
    write_nifti,
    zip_directory,
)


def get_phantom_mask():
    return get_phantom().infection.astype(np.uint8)


def assert_matches_phantom(dataset, patient):
    assert not dataset.problems
    assert {labelled.patient for labelled in dataset.slices} == {patient}
    arrays = [labelled.load_arrays() for labelled in dataset.slices]
    expected_images = [apply_network_window(plane) for plane in get_phantom().scan.pixels]
    assert np.array_equal([image for image, _, _ in arrays], expected_images)
    assert np.array_equal([infection for _, infection, _ in arrays], get_phantom().infection)
    assert dataset.slices[0].voxel_ml == pytest.approx(get_phantom().scan.voxel_ml[0])


@pytest.mark.parametrize(
    "image_extension, mask_extension",
    [("nrrd", "mha"), ("mha", "seg.nrrd"), ("mhd", "nhdr"), ("nhdr", "mhd"), ("hdr", "nii.gz")],
)
def test_volume_formats_are_read(image_extension, mask_extension, tmp_path):
    write_itk_image(tmp_path / "images" / f"case_1.{image_extension}")
    mask = create_itk_image(get_phantom_mask())
    write_itk_image(tmp_path / "masks" / f"case_1.{mask_extension}", mask)
    assert_matches_phantom(read_dataset(tmp_path), "case_1")


def test_tiff_mask_of_a_volume_is_in_the_radiological_view(tmp_path):
    write_nifti(create_nifti(), tmp_path / "images" / "a.nii")
    first, *rest = map(Image.fromarray, get_phantom_mask())
    write_image(tmp_path / "masks" / "a.tif", first, save_all=True, append_images=rest)
    assert_matches_phantom(read_dataset(tmp_path), "a")


def test_cropped_mask_is_placed_by_position(tmp_path):
    write_nifti(create_nifti(), tmp_path / "a.nii")
    bounds = [
        slice(indices.min(), indices.max() + 1) for indices in np.nonzero(get_phantom_mask()[::-1])
    ]
    cropped = create_itk_image(get_phantom_mask())[tuple(bounds[::-1])]
    assert cropped.GetSize()[2] < 16 and max(cropped.GetSize()) < 256
    write_itk_image(tmp_path / "a_mask.nrrd", cropped)
    assert_matches_phantom(read_dataset(tmp_path), "a")


@pytest.mark.parametrize(
    "series_path, mask_path",
    [
        ("images/case_1", "masks/case_1.nii.gz"),
        ("images/case_1/study/series", "masks/case_1.nrrd"),
        ("case_1", "case_1_mask.nii.gz"),
    ],
)
def test_dicom_series_is_paired_by_its_directory(series_path, mask_path, tmp_path):
    write_dicom_series(create_reoriented_series(flip_rows=True), tmp_path / series_path)
    write_itk_image(tmp_path / mask_path, create_itk_image(get_phantom_mask()))
    assert_matches_phantom(read_dataset(tmp_path), "case_1")


@pytest.mark.parametrize("extension", ["dcm", "zip"])
def test_dicom_series_in_one_file_is_read(extension, tmp_path):
    path = write_dicom(create_enhanced_dicom(), tmp_path / "set" / "images" / f"a.{extension}")
    if extension == "zip":
        zip_directory(write_dicom_series(create_dicom_series(), tmp_path / "series"), path)
    write_nifti(create_nifti(get_phantom_mask()), tmp_path / "set" / "masks" / "a.nii")
    assert_matches_phantom(read_dataset(tmp_path / "set"), "a")


def test_dicom_slices_are_paired_with_png_masks(tmp_path):
    mask = get_phantom().infection[MIDDLE_SLICE_INDEX]
    for name in ("P1_1", "P1_2", "P2_1"):
        write_dicom(create_dicom_slice(), tmp_path / "images" / f"{name}.dcm")
        write_image(tmp_path / "masks" / f"{name}.png", mask)
    slices = read_dataset(tmp_path).slices
    assert [labelled.patient for labelled in slices] == ["P1", "P1", "P2"]
    assert np.array_equal(slices[0].load_arrays().infection, mask)


def test_exported_seg_gives_opacity_and_lung_masks(segmenter, tmp_path):
    series_directory = write_dicom_series(create_dicom_series()[7:11], tmp_path / "images" / "a")
    result = segmenter.segment(bcs.read_scan(series_directory))
    (tmp_path / "masks").mkdir()
    bcs.write_export(result, "segmentation.dcm", tmp_path / "masks" / "a.dcm")
    dataset = read_dataset(tmp_path)
    assert not dataset.problems and result.infection.any()
    arrays = [labelled.load_arrays() for labelled in dataset.slices]
    assert np.array_equal([infection for _, infection, _ in arrays], result.infection)
    assert np.array_equal([lungs for _, _, lungs in arrays], result.lungs | result.infection)


def test_unpaired_and_ambiguous_dicom_series_are_reported(tmp_path):
    write_dicom_series(create_dicom_series()[:3], tmp_path / "images" / "a")
    for uid in ("1.2.3.4", "1.2.3.6"):
        series = create_dicom_series(SeriesInstanceUID=uid)[:3]
        write_dicom_series(series, tmp_path / "images" / "b" / uid)
    write_nifti(create_nifti(get_phantom_mask()[:3]), tmp_path / "masks" / "b.nii")
    assert read_dataset(tmp_path).problems == [
        "images/a has no mask.",
        "images/b holds 2 DICOM series; keep only the one that masks/b.nii was drawn on.",
    ]


def test_rescaled_volume_is_rejected_as_in_inference(segmenter, tmp_path):
    pixels = get_phantom().scan.pixels[8:10]
    rescaled = np.interp(pixels, (pixels.min(), pixels.max()), (-1024, 3071)).astype(np.int16)
    write_nifti(create_nifti(rescaled), tmp_path / "a.nii")
    write_nifti(create_nifti(get_phantom_mask()[8:10]), tmp_path / "a_mask.nii")
    dataset = read_dataset(tmp_path)
    assert not dataset.slices
    assert dataset.problems[0].startswith("a.nii") and "rescaled" in dataset.problems[0]
    assert not segmenter.segment(bcs.read_scan(tmp_path / "a.nii")).infection.any()


def test_mask_without_the_affine_of_its_scan_is_reported(tmp_path):
    write_nifti(create_nifti(axis_codes="LPS"), tmp_path / "a.nii")
    mask = create_nifti(get_phantom_mask(), "LPS")
    write_nifti(type(mask)(np.asarray(mask.dataobj), np.eye(4)), tmp_path / "a_mask.nii")
    assert "may be flipped" in read_dataset(tmp_path).problems[0]


def test_truncated_image_is_reported(tmp_path):
    image_path = tmp_path / "images" / "a.jpg"
    write_image(image_path, get_windowed_slice())
    write_image(tmp_path / "masks" / "a.png", get_phantom().infection[MIDDLE_SLICE_INDEX])
    image_path.write_bytes(image_path.read_bytes()[:2000])
    assert read_dataset(tmp_path).problems[0].startswith("images/a.jpg is a damaged")
