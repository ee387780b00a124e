import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch

from bcs.preprocessing import get_input_shape, resize
from bcs.training.batches import BatchDataset, detect_mask_edges
from bcs.training.dataloader import load_in_processes, load_in_threads
from bcs.training.recipe import load_recipe
from bcs.training.sampler import compute_sampling_probabilities
from tests.support.training import load_slices

LINUX_ONLY = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers")


@pytest.fixture(scope="module")
def slices(phantom_dataset_directory):
    return load_slices(phantom_dataset_directory)


def test_boundary_target_is_a_thin_canny_edge():
    edges = detect_mask_edges(np.pad(np.full((10, 10), 255, np.uint8), 5)) > 0
    assert edges[10].sum() == 2 and not edges[7:13, 7:13].any()


def test_batch_is_determined_by_rank_and_step(slices):
    first, repeated, other_rank = (
        BatchDataset(slices, load_recipe("lesson"), rank)[5].image for rank in (0, 0, 1)
    )
    assert torch.equal(first, repeated) and not torch.equal(first, other_rank)


@pytest.mark.parametrize(
    "load_batches", [load_in_threads, pytest.param(load_in_processes, marks=LINUX_ONLY)]
)
def test_workers_yield_the_same_batches_in_step_order(slices, load_batches):
    batches = BatchDataset(slices, load_recipe("lesson"))
    with closing(load_batches(batches, 5, worker_count=2)) as loader:
        for step in range(5, 10):
            assert all(map(torch.equal, next(loader), batches[step], strict=True))


def test_unaugmented_sample_equals_the_inference_input(slices):
    labelled = max(slices, key=lambda labelled: labelled.lung_fraction * labelled.infected)
    recipe = load_recipe("lesson").with_changes({"augment": False, "batch": 2})
    batches = BatchDataset([labelled], recipe)
    source = batches.get_source(0)
    shape = get_input_shape(source.box.rows, source.box.columns, recipe.size)
    assert shape[0] != shape[1]
    assert np.array_equal(batches[0].image[0, 0], resize(source.image[source.box.window], shape))


def test_controls_and_patients_supply_equal_fractions_of_the_negatives(slices):
    def create_slice(patient, infected, source="a"):
        return replace(
            slices[0], patient=patient, infected=infected, source=source, lung_fraction=0.3
        )

    controls = [create_slice(f"control{index}", False) for index in range(50)]
    patients = [create_slice("p", True), create_slice("q", True, "b"), create_slice("p", False)]
    probabilities = compute_sampling_probabilities([*patients, *controls], 0.4, {"b": 2})
    assert probabilities[:3] == pytest.approx([0.2, 0.4, 0.2])
    assert probabilities[3:].sum() == pytest.approx(0.2)
