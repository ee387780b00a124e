import numpy as np

from bcs.thresholding import apply_threshold

LEVELS = np.arange(256, dtype=np.uint8)


def test_foreground_is_the_probability_above_the_threshold():
    for threshold in np.random.default_rng(0).random(200):
        probability = LEVELS / 255
        assert np.array_equal(apply_threshold(LEVELS, threshold), probability > threshold)


def test_default_threshold_is_one_half():
    assert LEVELS[apply_threshold(LEVELS)].min() == 128
