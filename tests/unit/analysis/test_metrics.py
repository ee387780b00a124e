"""Slice metrics, against independent implementations and known values."""

import cv2
import numpy as np
import pytest
from pytest import approx
from scipy.stats import mannwhitneyu

from bcs.analysis import metrics
from bcs.analysis.metrics import PixelCounts, count_values


def create_random_case(seed):
    """Return a probability and a reference. Seeds 0, 1 and 4 make one of them uniform."""
    rng = np.random.default_rng(seed)
    shape = rng.integers(20, 90, 2).tolist()
    field, error = (cv2.resize(rng.random((6, 6)), shape) for _ in range(2))
    reference = field > (-1, 2, 0.5, 0.7)[min(seed, 3)]
    probability = (300 * (field + error / 2 - 0.7)).clip(0, 230).astype(np.uint8)
    return probability * (seed != 4), reference


def count_by_class(values, reference):
    return count_values(values, reference), count_values(values, ~reference)


@pytest.mark.parametrize("seed", range(20))
def test_s_measure_e_measure_and_mae_match_pysodmetrics(seed):
    sod_metrics = pytest.importorskip("py_sod_metrics")
    probability, reference = create_random_case(seed)
    normalized = probability / 255
    assert metrics.compute_s_measure(probability, reference) == approx(
        sod_metrics.Smeasure().cal_sm(normalized, reference), abs=1e-6
    )
    assert metrics.compute_mean_absolute_error(*count_by_class(probability, reference)) == approx(
        sod_metrics.MAE().cal_mae(normalized, reference), abs=1e-6
    )
    e_measure = sod_metrics.Emeasure()
    e_measure.step(normalized, reference, normalize=False)
    assert PixelCounts.from_masks(probability > 127, reference).e_measure == approx(
        e_measure.cal_em_with_threshold(normalized, reference, 0.5), abs=1e-6
    )


@pytest.mark.parametrize("seed", range(5, 9))
def test_auc_is_the_mann_whitney_statistic(seed):
    values, reference = create_random_case(seed)
    statistic = mannwhitneyu(values[reference], values[~reference]).statistic
    expected = statistic / reference.sum() / (~reference).sum()
    assert metrics.compute_roc_auc(*count_by_class(values, reference)) == approx(expected)


def test_overlap_and_distance_on_a_shifted_square():
    square = np.pad(np.ones((40, 40), bool), 30)
    counts = PixelCounts.from_masks(np.roll(square, 10, axis=1) & (np.arange(100) < 70), square)
    assert (counts.precision, counts.recall, counts.dice) == approx((1, 0.75, 6 / 7))
    assert metrics.compute_hausdorff_95(np.roll(square, 7, axis=1), square) == 7
    assert metrics.compute_hausdorff_95(np.zeros_like(square), square) is None
    contour = metrics.extract_contour(square)
    assert metrics.compute_boundary_f(np.roll(contour, 4, axis=1), square) == 1
    assert 0.5 < metrics.compute_boundary_f(np.roll(contour, 5, axis=1), square) < 0.65
