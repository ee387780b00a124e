"""Whether a scan's lungs can be reported as right and left, and where its midline lies.

Headers can be wrong or silent about rotation and field of view, so both are inferred from pixels.
"""

from dataclasses import replace
from enum import Enum
from typing import NamedTuple

import cv2
import numpy as np

from bcs.analysis.junction import Midline
from bcs.analysis.maps import MapStack
from bcs.analysis.silhouette import Gap, Silhouette
from bcs.preprocessing import resize
from bcs.scan.scan import Scan

GAP_DEGREES = (0, -15, 15, -30, 30)
MAX_GAP_OFFSET = 0.15  # of the body's width, from its middle
CLEAR_GAP_RATIO = 0.1
MAX_TILT_DEGREES, MAX_UPRIGHT_DEGREES = 35, 25
MIN_BODY_ELONGATION = 1.2  # below it, the body's principal axis is unreliable
MIN_CHEST_WIDTH_MM = 260  # a narrower view of the body may hold one hemithorax only
MAX_CROSSING_FRACTION = 0.15  # of a lone lung, beyond the middle of the body
BONE_HU = 185
MIN_BONE_FRACTION = 0.003  # of the body
MIN_POSTERIOR_BONE_FRACTION = 0.32  # typically 0.8; down to 0.35 at the apices or with contrast
TOTALS_ONLY = "so right and left are not reported: totals only."


class NoSidesCause(Enum):
    """Why a result has totals only. The value is the warning shown to the user."""

    UNKNOWN_ORIENTATION = f"The file gives no reliable orientation, {TOTALS_ONLY}"
    ROTATED = f"The body lies rotated in the image, {TOTALS_ONLY}"
    ONE_LUNG = f"The field of view shows one lung and no clear midline, {TOTALS_ONLY}"
    SAGITTAL_OR_ONE_LUNG = (
        "The image shows one lung, so it has no sides: totals only. If it is a sagittal view, "
        "the result is unreliable, because the model reads axial CT; use an axial slice."
    )
    CORONAL = (
        "The image looks like a coronal view and the model reads axial CT, so the result is "
        "unreliable and has no sides; use an axial slice."
    )


class Laterality(NamedTuple):
    midline: Midline
    no_sides_cause: NoSidesCause | None


def assess_laterality(scan: Scan, lung_map: MapStack) -> Laterality:
    """Locate the midline and decide whether it divides right from left. `lung_map` holds lung."""
    silhouette = Silhouette.from_scan(scan, lung_map)
    gap = _find_mediastinum(scan, silhouette)
    left, _, width, _ = silhouette.body_bounds
    column, degrees = (gap.column, gap.degrees) if gap else (left + width / 2, 0)
    slope = -np.tan(np.radians(degrees))
    top_column = (column - slope * silhouette.lung_centroid_row) / silhouette.scale
    midline = Midline(top_column, slope * scan.pixel_aspect)
    return Laterality(midline, _find_no_sides_cause(scan, silhouette, gap))


def count_upright_turns(scan: Scan, lung_map: MapStack) -> int:
    """Return the quarter turns of `rotate_scan` that put the spine at the bottom of the image.

    `scan` is in HU, and `lung_map` holds lung.
    """
    silhouette = Silhouette.from_scan(scan, lung_map)
    is_vertical = abs(silhouette.body_axis.degrees) > 90 - MAX_TILT_DEGREES
    is_sideways = is_vertical and _is_rotated(scan, silhouette)
    if is_sideways:
        box = lung_map.box.rotate(1, scan.pixels.shape)
        scan = rotate_scan(scan, 1)
        silhouette = Silhouette.from_scan(scan, MapStack(box, np.rot90(lung_map.values, 1, (1, 2))))
    return is_sideways + 2 * _is_spine_anterior(scan, silhouette)


def rotate_scan(scan: Scan, turn_count: int) -> Scan:
    """Return a view of `scan` under `np.rot90`. Only its pixels and pixel spacing are valid."""
    geometry = scan.geometry
    if geometry and turn_count % 2:
        geometry = replace(geometry, row_step=geometry.column_step, column_step=geometry.row_step)
    return replace(scan, pixels=np.rot90(scan.pixels, turn_count, (1, 2)), geometry=geometry)


def _find_no_sides_cause(
    scan: Scan, silhouette: Silhouette, gap: Gap | None
) -> NoSidesCause | None:
    # A known orientation has already excluded coronal and sagittal planes.
    if not scan.sides_known and gap and _is_coronal(silhouette, gap):
        return NoSidesCause.CORONAL
    if _is_rotated(scan, silhouette):
        return NoSidesCause.ROTATED
    if gap is None and not _is_beside_body_middle(scan, silhouette):
        return NoSidesCause.ONE_LUNG if scan.sides_known else NoSidesCause.SAGITTAL_OR_ONE_LUNG
    if not scan.sides_known:
        # A plain 2-D image needs no orientation: its sides are "image left" and "image right".
        is_plain_image = scan.is_windowed and scan.nifti_header is None
        return None if is_plain_image else NoSidesCause.UNKNOWN_ORIENTATION
    return NoSidesCause.ROTATED if _is_spine_anterior(scan, silhouette) else None


def _find_mediastinum(scan: Scan, silhouette: Silhouette) -> Gap | None:
    """Return the most nearly vertical clear line between two lungs."""
    is_side_by_side = abs(silhouette.lung_axis.degrees) <= MAX_TILT_DEGREES
    if scan.sides_known and not is_side_by_side and not _spans_chest(scan, silhouette):
        return None  # a gap here lies between two lobes of one lung
    if scan.sides_known and _is_beside_body_middle(scan, silhouette):
        return None  # or between the front and the back of one lung base
    left, _, width, _ = silhouette.body_bounds
    # Off center, a gap is a thin part of one lung base, unless the body is cropped on one side.
    may_be_cropped = not _spans_chest(scan, silhouette)
    gaps = [
        gap
        for gap in filter(None, map(silhouette.find_gap, GAP_DEGREES))
        if abs(gap.column - left - width / 2) <= MAX_GAP_OFFSET * width
        or (may_be_cropped and gap.ratio <= CLEAR_GAP_RATIO)
    ]
    return min(gaps, key=lambda gap: gap.ratio + abs(gap.degrees) / 200, default=None)


def _spans_chest(scan: Scan, silhouette: Silhouette) -> bool:
    if scan.geometry is None:
        return False
    columns = silhouette.body_bounds[2] / silhouette.scale
    return columns * scan.geometry.pixel_spacing_mm[1] >= MIN_CHEST_WIDTH_MM


def _is_rotated(scan: Scan, silhouette: Silhouette) -> bool:
    body, lungs = silhouette.body_axis, silhouette.lung_axis
    is_elongated = body.elongation > MIN_BODY_ELONGATION
    if is_elongated and abs(body.degrees) <= MAX_UPRIGHT_DEGREES:
        return False
    if abs(lungs.degrees) > MAX_TILT_DEGREES and silhouette.find_gap(lungs.degrees):
        return True
    # A 2-D image may be stretched, and a narrow field of view crops the body to any shape.
    is_cropped = silhouette.body[:, :, [0, -1]].any()
    is_tilted = is_elongated and abs(body.degrees) > MAX_TILT_DEGREES
    return bool(scan.sides_known and is_tilted and not is_cropped)


def _is_beside_body_middle(scan: Scan, silhouette: Silhouette) -> bool:
    """Whether a lone lung lies in one half of a whole chest, as in one-sided disease."""
    left, _, width, height = silhouette.body_bounds
    fraction = silhouette.lung[:, :, : left + width // 2].sum() / max(silhouette.lung.sum(), 1)
    is_one_sided = min(fraction, 1 - fraction) <= MAX_CROSSING_FRACTION
    is_whole_chest = _spans_chest(scan, silhouette) and width > height
    return bool(is_one_sided) and (is_whole_chest or not scan.sides_known)


def _is_coronal(silhouette: Silhouette, gap: Gap) -> bool:
    """A coronal trunk runs out of the image, and its lungs are widest at their lower ends."""
    _, lung_top, lung_width, lung_height = silhouette.lung_bounds
    _, body_top, body_width, body_height = silhouette.body_bounds
    body_bottom = body_top + body_height
    if body_bottom - (lung_top + lung_height) > 0.5 * body_width:  # an abdomen below the lungs
        return True
    sample = len(silhouette.lung) // 2
    if silhouette.body[sample, max(body_bottom - 3, 0)].sum() < 0.5 * body_width:
        return False
    right, left = np.hsplit(silhouette.lung[sample], [max(round(gap.column), 0)])
    for half in filter(np.any, (right, left[:, ::-1])):
        _, labels, stats, _ = cv2.connectedComponentsWithStats(half.astype(np.uint8))
        lung = labels == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
        lateral_edge = lung[lung.any(axis=1)].argmax(axis=1)
        inset = (lateral_edge - lateral_edge.min()) / lung_width
        end_count = max(len(inset) // 10, 1)
        is_tall = len(inset) > 0.5 * lung_width
        if is_tall and inset[-end_count:].min() < 0.02 and inset[:end_count].min() > 0.08:
            return True
    return False


def _is_spine_anterior(scan: Scan, silhouette: Silhouette) -> bool:
    """Detect a rotation by 180°: the spine, ribs and scapulae put most bone at the back."""
    left, _, body_width, _ = silhouette.body_bounds
    kernel = np.ones((max(int(0.04 * body_width / silhouette.scale), 3),) * 2, np.uint8)
    bone: np.ndarray = np.zeros(silhouette.body.shape[1:])
    for index, body in zip(silhouette.indices, silhouette.body, strict=True):
        dense = (cv2.blur(scan.pixels[index], (3, 3)) >= BONE_HU) * np.uint8(255)
        # The top-hat drops thick structures, such as heart chambers filled with contrast.
        bone += resize(cv2.morphologyEx(dense, cv2.MORPH_TOPHAT, kernel), body.shape) * body / 255
    is_central = abs(np.arange(bone.shape[1]) - left - body_width / 2) <= 0.1 * body_width
    if not bone[:, is_central].any() or bone.sum() < MIN_BONE_FRACTION * silhouette.body.sum():
        return False
    middle_row = round(np.nonzero(silhouette.body[:, :, is_central])[1].mean())
    fractions = [area[middle_row:].sum() / area.sum() for area in (bone, bone[:, is_central])]
    return bool(np.mean(fractions) < MIN_POSTERIOR_BONE_FRACTION)
