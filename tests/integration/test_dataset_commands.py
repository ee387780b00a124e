"""How `bcs train` and `bcs evaluate` read a data set, and reuse a run's choices."""

import json
import shutil

import msgspec
import numpy as np
import pytest

from bcs.datasets.data_source import DataSource
from bcs.datasets.dataset import open_dataset
from bcs.datasets.splits import UnknownPatientsError
from bcs.evaluation.evaluator import Evaluation
from bcs.evaluation.source import get_evaluation_source, open_split
from bcs.network.model_file import BUILT_IN_MODEL_DIRECTORY, WEIGHTS_NAME
from bcs.training.recipe import load_recipe
from bcs.training.runs import Run, RunSettings
from tests.support.cli import run_cli
from tests.support.datasets import (
    LESION,
    SECOND_LESION,
    read_dataset,
    write_image,
    write_pairs,
    write_patients,
)
from tests.support.phantoms import create_nifti, get_phantom, write_nifti

TWO_CLASS_MASK = LESION + 3 * SECOND_LESION


@pytest.mark.slow
def test_real_dataset_has_its_published_counts(real_data_directory):
    path = real_data_directory / "covid-ct"
    dataset = read_dataset(path)
    assert not dataset.problems and not dataset.notes
    rows = dataset.summarize_splits()
    assert [row["Patients"] for row in rows] == [234, 59, 56]
    columns = "Slices", "With opacity", "With lung mask"
    assert [sum(row[column] for row in rows) for column in columns] == [2461, 952, 1127]
    source = DataSource(str(path), "paper_split", allow_shared_patients=True)
    paper_dataset = open_dataset(source, splits=("test",))
    assert len(paper_dataset.slices) == 265 and not paper_dataset.problems
    assert "inflates" in paper_dataset.notes[0]


def test_problems_are_reported_before_training_starts(phantom_dataset_directory, tmp_path):
    directory = shutil.copytree(phantom_dataset_directory, tmp_path / "set")
    (directory / "masks" / "phantom01_00.png").unlink()
    write_image(directory / "masks" / "phantom02_01.png", np.zeros((64, 64), np.uint8))
    shutil.copy(directory / "images" / "phantom04_02.png", directory / "masks")
    index = (directory / "index.csv").read_text("utf-8-sig")
    index = index.replace("03_00,phantom03,train", "03_00,phantom03,test")
    (directory / "index.csv").write_text(index)
    result = run_cli("train", directory, "--out", tmp_path / "run")
    assert result.exit_code == 2 and not (tmp_path / "run").exists()
    for message in (
        "images/phantom01_00.png has no mask",
        "masks/phantom02_01.png is 64 × 64 and the scan is 128 × 128",
        "phantom03 is in test and train",
        "masks/phantom04_02.png has",
    ):
        assert message in result.stderr
    assert len(read_dataset(directory).slices) == 48 - 3 - 4


@pytest.mark.parametrize("pattern", ["{}", "slice_{:03}", "img{:03}"])
def test_files_without_patients_require_a_choice_to_train(pattern, tmp_path):
    source = write_pairs(tmp_path / "set", {pattern.format(index): LESION for index in range(7)})
    result = run_cli("train", source.path, "--out", tmp_path / "run")
    assert result.exit_code == 2 and "--one-patient-per-file" in result.stderr
    assert not (tmp_path / "run").exists()
    dataset = read_dataset(source.path, one_patient_per_file=True)
    assert [row["Patients"] for row in dataset.summarize_splits()] == [5, 1, 1]

    evaluation_source = get_evaluation_source(tmp_path / "set", [])
    dataset, split = open_split(evaluation_source, None)
    assert (split, len(dataset.get_split(split))) == ("all", 7)
    with pytest.raises(UnknownPatientsError):
        open_split(evaluation_source, "test")


def test_split_column_with_shared_patients_requires_a_choice(tmp_path):
    write_pairs(tmp_path, {"a": LESION, "b": LESION})
    (tmp_path / "index.csv").write_text("name,patient,fold\na,p,train\nb,p,test")
    options = tmp_path, "--split-column", "fold", "--skip-problems"
    for arguments in (("evaluate", *options), ("train", *options, "--out", tmp_path / "run")):
        result = run_cli(*arguments)
        assert result.exit_code == 2 and "--allow-shared-patients" in result.stderr
    result = run_cli("evaluate", *options, "--allow-shared-patients", "--json")
    assert json.loads(result.stdout)["slices"] == 1


@pytest.mark.slow
def test_evaluate_uses_the_labels_and_splits_of_the_run_on_its_own_data(tmp_path):
    path = write_patients(tmp_path / "set", [TWO_CLASS_MASK] * 4).path
    source = DataSource(path, infection_labels=(1,), drawn_splits={"P2": "test", "P0": "val"})
    run = Run.create(tmp_path / "run", RunSettings(data=source, recipe=load_recipe("lesson")))
    shutil.copyfile(BUILT_IN_MODEL_DIRECTORY / WEIGHTS_NAME, run.directory / WEIGHTS_NAME)

    def get_reference_areas(*options):
        report_path = tmp_path / "report.json"
        assert run_cli("evaluate", path, "--save", report_path, *options).exit_code == 0
        scores = Evaluation.read(report_path).slices
        return {score.patient: score.counts.reference for score in scores}

    assert get_reference_areas("--model", run.directory) == {"P2": 36}
    labels = "--infection-label=1", "--infection-label=3"
    assert get_reference_areas("--model", run.directory / WEIGHTS_NAME, *labels) == {"P2": 72}
    assert get_reference_areas(*labels) == dict.fromkeys(("P0", "P1", "P2", "P3"), 72)
    assert get_evaluation_source(tmp_path, [source]).infection_labels == ()


def test_format_1_run_reads_its_data_by_format_1_rules(tmp_path):
    directory = tmp_path / "set"
    write_pairs(directory, {"1": TWO_CLASS_MASK, "2": LESION})
    write_image(directory / "lungs" / "2.png", SECOND_LESION)
    (directory / "index.csv").write_text("name,fold\n1,train\n2,val")
    data = {"path": str(directory), "split_column": "fold", "drawn_splits": None}
    settings = {"format": 1, "data": data, "recipe": load_recipe("lesson")}
    (tmp_path / "run.json").write_bytes(msgspec.json.encode(settings))
    training_source = Run(tmp_path).settings.data

    merged, with_lungs = open_dataset(training_source).slices
    assert np.array_equal(merged.load_arrays().infection, LESION + SECOND_LESION)
    assert np.array_equal(with_lungs.load_arrays().lungs, SECOND_LESION)
    (directory / "index.csv").write_text("name,patient,fold\n1,p,train\n2,p,val")
    assert len(open_dataset(training_source).slices) == 2
    for source in (
        get_evaluation_source(directory, [training_source]),
        DataSource(str(directory), "fold", (1,), allow_shared_patients=True),
    ):
        lungs = open_dataset(source).slices[1].load_arrays().lungs
        assert np.array_equal(lungs, LESION + SECOND_LESION)


def test_zenodo_cases_overlap_with_the_built_in_model(tmp_path):
    image = create_nifti(get_phantom().scan.pixels[8:10])
    mask = create_nifti(get_phantom().infection[8:10].astype(np.uint8))
    for name in ("coronacases_001", "radiopaedia_10_85902_1", "radiopaedia_10_85902_3"):
        write_nifti(image, tmp_path / "images" / f"{name}.nii")
        write_nifti(mask, tmp_path / "masks" / f"{name}.nii")
    patients = {labelled.patient for labelled in read_dataset(tmp_path).slices}
    assert patients == {"coronacases01", "radiopaedia10"}
    assert "trained on" in run_cli("evaluate", tmp_path, "--split", "all").stdout
