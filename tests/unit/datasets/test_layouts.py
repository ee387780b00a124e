"""Pairing files and finding patients, by their paths."""

import itertools

import nibabel
import numpy as np
import pytest

from bcs.datasets.splits import UnknownPatientsError
from bcs.preprocessing import apply_network_window
from tests.support.datasets import LESION, list_slice_records, read_dataset, write_image
from tests.support.phantoms import (
    MIDDLE_SLICE_INDEX,
    create_nifti,
    get_phantom,
    get_windowed_slice,
    write_nifti,
    zip_directory,
)

LESION_HU = LESION * np.int16(900) - 900


def write_blank_pairs(directory, pattern, patient_count=6):
    """Write two slices per patient. `pattern` takes `patient`, `index` and `role`."""
    combinations = itertools.product(range(patient_count), range(2), ("images", "masks"))
    for patient, index, role in combinations:
        path = directory / pattern.format(patient=patient, index=index, role=role)
        write_image(path, np.zeros((32, 32), np.uint8))


def get_patients(dataset):
    return {labelled.patient for labelled in dataset.slices}


def test_zip_reads_as_its_directory(dataset_directory, tmp_path):
    (dataset_directory / "__MACOSX" / "images").mkdir(parents=True)
    (dataset_directory / "__MACOSX" / "images" / "._a.png").write_bytes(b"x")
    dataset = read_dataset(zip_directory(dataset_directory, tmp_path / "x.zip"))
    assert list_slice_records(dataset) == list_slice_records(read_dataset(dataset_directory))
    assert len(dataset.slices) == 48 and not dataset.problems


def test_inf_net_layout_pairs_by_name_and_takes_splits_from_directories(tmp_path):
    image = get_windowed_slice()
    for directory, numbers in (
        ("TrainingSet/Doctor-label", (2, 10, 1)),
        ("TestingSet/LungInfection-Test", (7,)),
    ):
        for number in numbers:
            mask = (np.arange(image.size) < number).reshape(image.shape)
            write_image(tmp_path / directory / "Imgs" / f"{number}.jpg", image)
            write_image(tmp_path / directory / "Edge" / f"{number}.png", image)
            write_image(tmp_path / directory / "GT" / f"{number}.png", mask)
    write_image(tmp_path / "TrainingSet/Doctor-label/Imgs/0.jpg", image)
    dataset = read_dataset(tmp_path, one_patient_per_file=True)
    areas = {labelled.name: labelled.load_arrays().infection.sum() for labelled in dataset.slices}
    assert areas == {"1": 1, "2": 2, "7": 7, "10": 10}
    assert [labelled.name for labelled in dataset.get_split("test")] == ["7"]
    assert dataset.problems == ["TrainingSet/Doctor-label/Imgs/0.jpg has no mask."]


@pytest.mark.parametrize(
    "image_path, mask_path, lungs_path",
    [
        ("COVID-19-CT-Seg_20cases/a.nii.gz", "Infection_Mask/a.nii.gz", "Lung_Mask/a.nii.gz"),
        ("studies/CT-1/study_0255.nii.gz", "masks/study_0255_mask.nii.gz", None),
        ("study_0255.nii", "study_0255_mask.nii", None),
        ("imagesTr/x_0000.nii.gz", "labelsTr/x.nii.gz", None),
    ],
)
def test_volume_layouts_are_paired(image_path, mask_path, lungs_path, tmp_path):
    phantom = get_phantom()
    write_nifti(create_nifti(), tmp_path / image_path)
    write_nifti(create_nifti(phantom.infection.astype(np.uint8), "LPS"), tmp_path / mask_path)
    if lungs_path:
        write_nifti(create_nifti(phantom.lungs.astype(np.float32) * 2), tmp_path / lungs_path)
    dataset = read_dataset(tmp_path)
    assert not dataset.problems and len(get_patients(dataset)) == 1
    image, infection, lungs = dataset.slices[MIDDLE_SLICE_INDEX].load_arrays()
    assert np.array_equal(image, apply_network_window(phantom.scan.pixels[MIDDLE_SLICE_INDEX]))
    assert np.array_equal(infection, phantom.infection[MIDDLE_SLICE_INDEX])
    assert np.array_equal(lungs, phantom.lungs[MIDDLE_SLICE_INDEX]) if lungs_path else lungs is None
    assert dataset.slices[0].voxel_ml == pytest.approx(phantom.scan.voxel_ml[0])


@pytest.mark.parametrize("pattern", ["P{}_{}", "P{} ({})", "P{}slice{}", "P{}_{}_img", "P{}/{}"])
def test_patients_are_found_in_file_names(pattern, tmp_path):
    write_blank_pairs(tmp_path, f"{{role}}/{pattern.format('{patient}', '{index}')}.png", 3)
    dataset = read_dataset(tmp_path)
    assert get_patients(dataset) == {"P0", "P1", "P2"}
    assert len({labelled.name for labelled in dataset.slices}) == 6


@pytest.mark.parametrize(
    "pattern",
    [
        "all/P{patient}/{role}/{index}.png",
        "P{patient}/{role}/{patient}{index}.png",
        "train/P{patient}/{role}/s{index}.png",
    ],
)
def test_patients_are_found_in_parent_directories(pattern, tmp_path):
    write_blank_pairs(tmp_path, pattern)
    slices = read_dataset(tmp_path).slices
    expected_patients = [f"P{index // 2}" for index in range(12)]
    assert sorted(labelled.patient for labelled in slices) == expected_patients
    assert len({(labelled.patient, labelled.split) for labelled in slices}) == 6
    assert len({labelled.name for labelled in slices}) == 12


def test_file_without_patient_does_not_ungroup_other_files(tmp_path):
    write_blank_pairs(tmp_path, "{role}/P{patient}_{index}.png", 2)
    write_blank_pairs(tmp_path, "{role}/7.png", 1)
    assert get_patients(read_dataset(tmp_path, one_patient_per_file=True)) == {"P0", "P1", "7"}


def test_single_slice_nifti_files_are_not_one_patient_each(tmp_path):
    def write_nifti_pairs(*names):
        for name in names:
            for suffix, values in (("", LESION_HU), ("_mask", LESION)):
                image = nibabel.Nifti1Image(values[..., None], np.eye(4))
                write_nifti(image, tmp_path / f"{name}{suffix}.nii")

    write_nifti_pairs("P1_1", "P1_2", "P2_1")
    assert [labelled.patient for labelled in read_dataset(tmp_path).slices] == ["P1", "P1", "P2"]
    write_nifti_pairs("17")
    with pytest.raises(UnknownPatientsError, match=r"17\.nii"):
        read_dataset(tmp_path)


def test_nrrd_volumes_are_one_patient_each(tmp_path):
    header = b"NRRD0004\ntype: short\ndimension: 3\nsizes: 32 32 2\nspacings: 1 1 2\n"
    for name in ("case_1", "case_2"):
        for suffix, values in (("", LESION_HU), ("_mask", LESION)):
            voxels = np.stack([values] * 2).astype("<i2").tobytes()
            content = header + b"endian: little\nencoding: raw\n\n" + voxels
            (tmp_path / f"{name}{suffix}.nrrd").write_bytes(content)
    dataset = read_dataset(tmp_path)
    assert not dataset.problems and get_patients(dataset) == {"case_1", "case_2"}


@pytest.mark.parametrize(
    "pattern",
    [
        "P{patient}/{index}",
        "images\\P{patient}\\{index}.png",
        "/d/images/P{patient}/{index}.png",
    ],
)
def test_index_names_files_in_subdirectories(pattern, tmp_path):
    write_blank_pairs(tmp_path, "{role}/P{patient}/{index}.png", 3)
    rows = [
        f"{pattern.format(patient=patient, index=index)},{patient},{split}"
        for patient, split in enumerate(("test", "train"))
        for index in range(2)
    ]
    (tmp_path / "index.csv").write_text("\n".join(["name,patient,split", *rows]))
    dataset = read_dataset(tmp_path)
    assert [labelled.name for labelled in dataset.get_split("test")] == ["P0/0", "P0/1"]
    problem_files = [problem.split()[0] for problem in dataset.problems]
    assert problem_files == ["images/P2/0.png", "images/P2/1.png"]
