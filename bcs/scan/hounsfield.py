"""Check that a scan's values are Hounsfield units, and convert them to int16."""

import numpy as np

MAX_PADDING_HU = -1300
AIR_RANGE_HU = (MAX_PADDING_HU, -700)
MIN_TISSUE_HU = -300
MISSING_HU = -1024
MAX_LUNG_HU = -600
SOFT_TISSUE_RANGE_HU = (-150, 150)  # includes fat
MUSCLE_RANGE_HU = (-40, 100)
MAX_PEAK_RATIO, MIN_MUSCLE_FRACTION = 1.8, 0.05


def check_hounsfield(pixels: np.ndarray) -> str | None:
    """Return the evidence that `pixels` (slices, rows, columns) are not HU, or None."""
    sample = _sample_voxels(pixels)
    values, padding = sample[sample > MAX_PADDING_HU], sample[sample <= MAX_PADDING_HU]
    # Padding has one or two distinct values. Many distinct values in its range are shifted air.
    if len(np.unique(padding)) > 20 and (sample > MIN_TISSUE_HU).mean() < 0.02:
        return f"air lies near {np.median(padding):.0f}, not −1000"
    if not len(values) or values.min() == values.max():
        return None
    air_value = float(np.percentile(values, 2))
    if AIR_RANGE_HU[0] <= air_value <= AIR_RANGE_HU[1]:
        return None
    return f"the darkest parts lie near {air_value:.0f}, and air should be near −1000"


def check_soft_tissue(pixels: np.ndarray) -> str | None:
    """Return the evidence that the body's soft tissue is not near 0 HU, or None.

    Air alone does not fix the scale: a min-max rescale keeps it near −1000.
    """
    sample = _sample_voxels(pixels)
    tissue = np.sort(sample[sample > MAX_LUNG_HU]).astype(np.int32)
    if not len(tissue):
        return None
    soft_tissue_count, muscle_count = (
        np.diff(tissue.searchsorted(bounds))[0]
        for bounds in (SOFT_TISSUE_RANGE_HU, MUSCLE_RANGE_HU)
    )
    bin_starts = np.arange(MAX_LUNG_HU, tissue[-1] + 1, 25)
    bin_ends = bin_starts + np.ptp(SOFT_TISSUE_RANGE_HU)
    peak_count = (tissue.searchsorted(bin_ends) - tissue.searchsorted(bin_starts)).max()
    has_muscle = muscle_count >= MIN_MUSCLE_FRACTION * len(tissue)
    if has_muscle and peak_count <= MAX_PEAK_RATIO * soft_tissue_count:
        return None
    return f"the tissue lies near {np.median(tissue):.0f}, and muscle should be near 40"


def _sample_voxels(pixels: np.ndarray) -> np.ndarray:
    return pixels[:: max(len(pixels) // 16, 1), ::3, ::3].ravel()


def convert_to_int16(values: np.ndarray) -> np.ndarray:
    """Round and saturate real `values` of any dtype. NaN and infinity become air."""
    if np.can_cast(values.dtype, np.int16):
        return values.astype(np.int16, copy=False)
    floats = values.astype(np.result_type(values.dtype, np.float32))
    np.nan_to_num(floats, copy=False, nan=MISSING_HU, posinf=MISSING_HU, neginf=MISSING_HU)
    return np.rint(floats, out=floats).clip(-32768, 32767, out=floats).astype(np.int16)
