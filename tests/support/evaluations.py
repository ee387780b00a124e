"""Evaluations with given pixel counts."""

from bcs.analysis.metrics import PixelCounts
from bcs.evaluation.evaluator import BIN_COUNT, Evaluation, SliceScore

# The patient, the source, and the reference, predicted and true positive pixel counts.
EXAMPLE_SLICES = [
    ("a", "x", (100, 100, 100)),
    ("a", "x", (100, 0, 0)),
    ("a", "x", (0, 100, 0)),
    ("b", "y", (10, 10, 10)),
    ("c", "control", (0, 20, 0)),
    ("c", "control", (0, 21, 0)),
]


def create_evaluation(*slices, model="m"):
    scores = [
        SliceScore(
            name=f"<i>{index}",
            patient=patient,
            source=source,
            counts=PixelCounts(*counts, 1000),
            foreground_histogram=[1] * BIN_COUNT,
            background_histogram=[1] * BIN_COUNT,
            mae=0.1,
            s_measure=0.9,
        )
        for index, (patient, source, counts) in enumerate(slices)
    ]
    return Evaluation(
        model=model,
        model_sha256="",
        device="",
        threshold=0.5,
        dataset="d",
        split="test",
        patients_trained_on=0,
        slices=scores,
    )
