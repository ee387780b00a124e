"""The probability with which each training slice is drawn."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from bcs.datasets.labelled_slice import LabelledSlice

PATIENT_BALANCE = 0.7  # 1 draws every patient equally often, and 0 every slice
# An apex or a base with a lung mask is rare, and separates small lungs from bowel gas.
SMALL_LUNG_FRACTION, SMALL_LUNG_WEIGHT = 0.08, 4


def compute_sampling_probabilities(
    slices: Sequence[LabelledSlice],
    negative_fraction: float,
    source_weights: Mapping[str, float] | None = None,
) -> np.ndarray:
    """Weight patients sublinearly in their slice count, then balance positives and negatives."""
    slice_counts = Counter((labelled.patient, labelled.infected) for labelled in slices)
    weights = np.array(
        [slice_counts[labelled.patient, labelled.infected] for labelled in slices], float
    )
    weights **= -PATIENT_BALANCE
    weights *= [
        SMALL_LUNG_WEIGHT if _is_small_lung_negative(labelled) else 1 for labelled in slices
    ]
    weights *= [(source_weights or {}).get(labelled.source, 1) for labelled in slices]

    is_positive = np.array([labelled.infected for labelled in slices])
    positive_patients = {labelled.patient for labelled in slices if labelled.infected}
    is_control = np.array([labelled.patient not in positive_patients for labelled in slices])
    # Hundreds of one-slice controls would otherwise displace the patients' own apices and bases.
    _normalize_group(weights, is_control, 1)
    _normalize_group(weights, ~is_control & ~is_positive, 1)
    if is_positive.any():
        _normalize_group(weights, is_positive, 1 - negative_fraction)
        _normalize_group(weights, ~is_positive, negative_fraction)
    return weights / weights.sum()


def _is_small_lung_negative(labelled: LabelledSlice) -> bool:
    return not labelled.infected and 0 < (labelled.lung_fraction or 0) < SMALL_LUNG_FRACTION


def _normalize_group(weights: np.ndarray, group: np.ndarray, total: float) -> None:
    if group.any():
        weights[group] *= total / weights[group].sum()
