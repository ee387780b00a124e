"""Score each width of the axial smoothing on the series of `train` and `val`.

python train/compare_smoothing.py DATASET [--model RUN] [--split val]
"""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer
from scipy import ndimage

from bcs import Segmentation, Segmenter
from bcs.analysis.metrics import PixelCounts
from bcs.datasets.data_source import DataSource
from bcs.datasets.dataset import open_dataset
from bcs.datasets.series import group_into_series
from bcs.inference.axial_smoothing import smooth_maps

SPACING_MM = {"coronacases": 2.0, "radiopaedia": 5.0}
SIGMAS_MM = (0.0, 1.0, 1.5, 2.0, 3.0)
MIN_SERIES_LENGTH = 10
SMALL_LESION_ML = (0.05, 1.0)
HIGH_CONFIDENCE = 0.9


def score_series(result: Segmentation, reference: np.ndarray, voxel_ml: float) -> Counter[str]:
    """Count small reference lesions, and regions that a confidence filter would remove."""
    labels, _ = ndimage.label(reference)
    volumes = np.bincount(labels.ravel()) * voxel_ml
    is_small = (volumes >= SMALL_LESION_ML[0]) & (volumes < SMALL_LESION_ML[1])
    regions, _ = ndimage.label(result.infection)
    planes = [result.map("probability", index) for index in range(result.scan.slice_count)]
    is_confident = np.array(planes) >= HIGH_CONFIDENCE
    filtered = np.isin(regions, np.unique(regions[is_confident & result.infection]))
    is_negative_slice = ~reference.any(axis=(1, 2))
    return Counter(
        small=int(is_small.sum()),
        found=int(is_small[np.unique(labels[result.infection])].sum()),
        found_filtered=int(is_small[np.unique(labels[filtered])].sum()),
        false_voxels=int(result.infection[is_negative_slice].sum()),
        false_voxels_filtered=int(filtered[is_negative_slice].sum()),
    )


def main(dataset: Path, model: Path | None = None, split: str = "") -> None:
    segmenter = Segmenter(model)
    splits = (split,) if split else ("train", "val")
    slices = open_dataset(DataSource(str(dataset)), splits=splits).slices
    dice: dict[tuple[float, str], list[float]] = defaultdict(list)
    totals: dict[float, Counter[str]] = defaultdict(Counter)
    for series in group_into_series(slices, SPACING_MM):
        if len(series.slices) < MIN_SERIES_LENGTH:
            continue
        scan, slice_arrays = series.load_scan()
        assert scan.geometry is not None and scan.voxel_ml is not None
        reference = np.stack([arrays.infection for arrays in slice_arrays])
        unsmoothed = segmenter.segment(replace(scan, geometry=None))
        for sigma_mm in SIGMAS_MM:
            depths_mm = scan.geometry.depths if sigma_mm else None
            result = replace(unsmoothed, maps=smooth_maps(unsmoothed.maps, depths_mm, sigma_mm))
            totals[sigma_mm] += score_series(result, reference, float(scan.voxel_ml[0]))
            source = series.slices[0].source
            if reference.any():
                dice[sigma_mm, source].append(
                    PixelCounts.from_masks(result.infection, reference).dice
                )
            dice[sigma_mm, f"{source} lung"] += [
                PixelCounts.from_masks(result.lungs[index], arrays.lungs).dice
                for index, arrays in enumerate(slice_arrays)
                if arrays.lungs is not None and arrays.lungs.any()
            ]
    for sigma_mm, counts in totals.items():
        means = {
            name: np.mean(values) for (sigma, name), values in dice.items() if sigma == sigma_mm
        }
        print(f"σ {sigma_mm} mm:", *(f"{name} Dice {mean:.4f};" for name, mean in means.items()))
        print("   ", *(f"{name} {count};" for name, count in counts.items()))


if __name__ == "__main__":
    typer.run(main)
