import numpy as np
import pytest

from bcs.training.lesion_synthesis import consolidate_lesions, transplant_lesion
from bcs.training.negative_synthesis import add_diaphragm_dome, add_stomach
from bcs.training.source_slice import load_source_slice
from tests.support.training import load_slices


@pytest.fixture(scope="module")
def sources(phantom_dataset_directory):
    slices = load_slices(phantom_dataset_directory, "all")
    return [load_source_slice(labelled, crop_to_lungs=True) for labelled in slices]


def test_transplanted_lesion_is_visible_labelled_and_inside_the_lung(sources):
    random = np.random.default_rng(0)
    donor = max(sources, key=lambda source: source.infection.sum())
    added_count = 0
    for host in sources:
        original = host.image.copy()
        result = transplant_lesion(host, donor, random)
        added = (result.infection > 0) & (host.infection == 0)
        assert np.array_equal(host.image, original) and (result.image >= original).all()
        assert host.lungs[added].all()
        if added.sum() > 20:
            added_count += 1
            assert (result.image - original)[added].mean() > 5
    assert added_count > len(sources) / 3


def test_consolidation_raises_lesions_and_keeps_labels(sources):
    source = max(sources, key=lambda source: source.infection.sum())
    result = consolidate_lesions(source, np.random.default_rng(0))
    lesion = source.infection > 0
    assert result.image[lesion].mean() > source.image[lesion].mean() + 10
    assert np.array_equal(result.infection, source.infection)


@pytest.mark.parametrize("add_negative", [add_stomach, add_diaphragm_dome])
def test_hard_negative_adds_no_label(sources, add_negative):
    random = np.random.default_rng(0)
    pairs = [(source, add_negative(source, random)) for source in sources]
    assert any((source.image != result.image).any() for source, result in pairs)
    for source, result in pairs:
        assert np.array_equal(result.infection, source.infection)
        assert (result.lungs <= source.lungs).all()
