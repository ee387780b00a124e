"""Segmentation metrics of one slice. Equation numbers are the paper's."""

from typing import NamedTuple

import cv2
import numpy as np

EPSILON = float(np.spacing(1))
BOUNDARY_TOLERANCE = 4  # pixels


class PixelCounts(NamedTuple):
    """Pixel counts of the reference, the prediction, their intersection and the whole slice."""

    reference: int
    predicted: int
    true_positives: int
    total: int

    @classmethod
    def from_masks(cls, prediction: np.ndarray, reference: np.ndarray) -> PixelCounts:
        return cls(
            reference=int(np.count_nonzero(reference)),
            predicted=int(np.count_nonzero(prediction)),
            true_positives=int(np.count_nonzero(reference & prediction)),
            total=prediction.size,
        )

    @property
    def precision(self) -> float:
        """Equation 15. An empty prediction scores 0."""
        return self.true_positives / max(self.predicted, 1)

    @property
    def recall(self) -> float:
        return self.true_positives / max(self.reference, 1)

    @property
    def dice(self) -> float:
        """Equation 16. Two empty masks score 1."""
        denominator = self.reference + self.predicted
        return 2 * self.true_positives / denominator if denominator else 1.0

    @property
    def e_measure(self) -> float:
        """Equation 18. On two binary masks, the alignment takes one of four values."""
        reference, predicted, true_positives, total = self
        if reference in (0, total):
            return (predicted if reference else total - predicted) / (total - 1)
        false_positives, false_negatives = predicted - true_positives, reference - true_positives
        true_negatives = total - reference - false_positives
        confusion = np.array([[true_negatives, false_negatives], [false_positives, true_positives]])
        prediction_bias = np.array([[0], [1]]) - predicted / total
        reference_bias = np.array([[0, 1]]) - reference / total
        denominator = prediction_bias**2 + reference_bias**2 + EPSILON
        alignment = 2 * prediction_bias * reference_bias / denominator
        return float((confusion * (alignment + 1) ** 2 / 4).sum() / (total - 1))


def count_values(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the 256-bin histogram of the uint8 `values` within `mask`."""
    counts = cv2.calcHist([values], [0], mask.view(np.uint8), [256], [0, 256])
    return counts.ravel().astype(np.int64)


def compute_mean_absolute_error(foreground: np.ndarray, background: np.ndarray) -> float:
    """Equation 19, from `count_values` of the probability inside and outside the reference."""
    levels = np.arange(256) / 255
    total_error = foreground @ (1 - levels) + background @ levels
    return float(total_error / (foreground + background).sum())


def compute_s_measure(probability: np.ndarray, reference: np.ndarray) -> float:
    """Equation 17 with α = 0.5. `probability` is uint8, and is not min-max normalized."""
    foreground_fraction = float(reference.mean())
    if foreground_fraction in (0, 1):
        mean = float(probability.mean()) / 255
        return mean if foreground_fraction else 1 - mean
    object_score = foreground_fraction * _compute_object_score(probability[reference])
    object_score += (1 - foreground_fraction) * _compute_object_score(255 - probability[~reference])
    row, column = (int(np.round(indices.mean())) + 1 for indices in np.nonzero(reference))
    region_sum = sum(
        reference[rows, columns].size
        * _compute_ssim(probability[rows, columns], reference[rows, columns])
        for rows in (slice(row), slice(row, None))
        for columns in (slice(column), slice(column, None))
    )
    return max(0.5 * object_score + 0.5 * region_sum / reference.size, 0.0)


def _compute_object_score(values: np.ndarray) -> float:
    std = values.std(ddof=1) / 255 if len(values) > 1 else 0
    mean = values.mean() / 255
    return float(2 * mean / (mean**2 + 1 + std + EPSILON))


def _compute_ssim(probability: np.ndarray, reference: np.ndarray) -> float:
    count = reference.size
    if not count:
        return 0.0
    # Integer sums, so that a constant region has a variance of exactly 0.
    sum_x, sum_y = int(probability.sum()), int(np.count_nonzero(reference))
    sum_xx = round(cv2.norm(probability, cv2.NORM_L2SQR))
    sum_xy = int(probability[reference].sum())
    divisor = count * max(count - 1, 1)
    mean_x, mean_y = sum_x / count / 255, sum_y / count
    variance_x = (count * sum_xx - sum_x**2) / divisor / 255**2
    variance_y = (count * sum_y - sum_y**2) / divisor
    numerator = 4 * mean_x * mean_y * (count * sum_xy - sum_x * sum_y) / divisor / 255
    denominator = (mean_x**2 + mean_y**2) * (variance_x + variance_y)
    return numerator / (denominator + EPSILON) if numerator else float(denominator == 0)


def extract_contour(mask: np.ndarray) -> np.ndarray:
    """Return the pixels of `mask` that have a 4-connected background neighbor."""
    kernel = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    return mask & (cv2.erode(mask.view(np.uint8), kernel, borderValue=(0,)) == 0)


def _compute_directed_distances(
    first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances from each pixel of `first` to `second`, and the reverse."""
    left, top, columns, rows = cv2.boundingRect((first | second).view(np.uint8))
    first, second = (mask[top : top + rows, left : left + columns] for mask in (first, second))
    to_second, to_first = (
        cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        for mask in (second, first)
    )
    return to_second[first], to_first[second]


def compute_hausdorff_95(prediction: np.ndarray, reference: np.ndarray) -> float | None:
    """Return the larger directed 95th percentile distance between the contours, in pixels."""
    if not prediction.any() or not reference.any():
        return None
    directed = _compute_directed_distances(extract_contour(prediction), extract_contour(reference))
    return float(max(np.percentile(distances, 95) for distances in directed))


def compute_boundary_f(edges: np.ndarray, reference: np.ndarray) -> float:
    """Return the F1 score of `edges` on the contour of `reference`, within the tolerance."""
    if not edges.any():
        return 0.0
    precision, recall = (
        float((distances <= BOUNDARY_TOLERANCE).mean())
        for distances in _compute_directed_distances(edges, extract_contour(reference))
    )
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def compute_roc_auc(positives: np.ndarray, negatives: np.ndarray) -> float | None:
    """Return the area under the ROC curve from two `count_values`. A tie counts half."""
    pair_count = positives.sum() * negatives.sum()
    if not pair_count:
        return None
    return float(positives @ (negatives.cumsum() - negatives / 2) / pair_count)
