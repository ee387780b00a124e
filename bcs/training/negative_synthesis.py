"""Hard negatives: structures that resemble lung or opacity, and images that are not CT."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
import skimage
from numpy.random import Generator

from bcs.preprocessing import get_lung_box, resize
from bcs.thresholding import apply_threshold
from bcs.training.source_slice import SourceSlice, get_bounding_window
from bcs.training.transforms import augment_intensity

# A body this much wider than deep is cut at the shoulders, where gas would resemble an apex.
SHOULDER_ASPECT_RATIO = 1.75
# These are packaged with scikit-image. The tests use others of its photographs.
PHOTOGRAPH_DIRECTORY = Path(skimage.__file__).with_name("data")
PHOTOGRAPHS = (
    *("motorcycle_left.png", "motorcycle_right.png", "chelsea.png", "rocket.jpg", "coins.png"),
    *("gravel.png", "grass.png", "text.png", "ihc.png", "retina.jpg"),
)


def create_non_ct_image(size: int, random: Generator) -> np.ndarray:
    """Return a crop of a photograph, or smooth noise with a few flat polygons."""
    if random.random() < 0.7:
        photograph = _load_photograph(str(random.choice(PHOTOGRAPHS)))
        side = int(min(photograph.shape) * random.uniform(0.4, 1))
        top, left = (random.integers(length - side + 1) for length in photograph.shape)
        crop = resize(photograph[top : top + side, left : left + side], (size, size))
        crop = np.rot90(crop if random.random() < 0.7 else ~crop, int(random.integers(4)))
        return augment_intensity(np.ascontiguousarray(crop), random)
    noise: np.ndarray = np.zeros((size, size), np.float32)
    for cell_count in (3, 7, 17, 47):
        octave = random.standard_normal((cell_count, cell_count), np.float32)
        weight = random.random() / cell_count**0.5
        noise += weight * cv2.resize(octave, (size, size), interpolation=cv2.INTER_CUBIC)
    noise = random.uniform(0.1, 0.9) + random.uniform(0, 0.5) * noise / float(noise.std())
    image = cv2.convertScaleAbs(noise.clip(0, 1), alpha=255)
    for _ in range(random.integers(8)):
        corners = random.integers(-size // 4, size * 5 // 4, (random.integers(3, 6), 2), np.int32)
        cv2.fillPoly(image, [corners], (int(random.integers(256)),))
    return image


def add_bowel_gas(source: SourceSlice, random: Generator) -> SourceSlice:
    """Paint distended loops into a slice without lung. A chest data set contains few."""
    side = min(source.image.shape)
    interior = _measure_tissue_depth(source) > side / 28
    positions = np.argwhere(interior)[:, ::-1]
    body_width, body_depth = cv2.boundingRect(interior.astype(np.uint8))[2:]
    if not len(positions) or body_width > SHOULDER_ASPECT_RATIO * body_depth:
        return source
    gas = np.zeros_like(source.image)
    origin = positions[random.integers(len(positions))]
    for _ in range(random.integers(1, 7)):
        width = side * random.uniform(0.02, 0.11)
        center = origin + random.normal(0, side / 13, 2)
        heading, spacing = random.uniform(0, 2 * np.pi), random.uniform(0.15, 0.9)
        for _ in range(random.integers(1, 9)):
            axes = (
                2 * width * max(spacing, 0.3) * random.uniform(0.7, 1.1),
                2 * width * random.uniform(0.4, 0.6),
            )
            haustrum = (center.tolist(), axes, np.degrees(heading))
            cv2.ellipse(gas, haustrum, (255,), -1)
            wall_value = int(random.choice([0, 120, 200, 255]))
            cv2.ellipse(gas, haustrum, (wall_value,), int(random.integers(1, 3)))
            heading += random.normal(0, 0.35)
            center += width * spacing * np.array([np.cos(heading), np.sin(heading)])
    if random.random() < 0.3:  # an air-fluid level
        gas[int(origin[1] + random.uniform(0, side / 15)) :] = 0
    gas *= interior
    return _blend_gas(source, gas, random)._replace(box=get_lung_box(apply_threshold(gas)))


def add_stomach(source: SourceSlice, random: Generator) -> SourceSlice:
    """Paint a gas bubble over an air-fluid level, or mottled contents, into soft tissue."""
    side = min(source.image.shape)
    depth = _measure_tissue_depth(source)
    centers = 4 * np.argwhere(depth[::4, ::4] > side / 16)
    if not len(centers):
        return source
    row, column = centers[random.integers(len(centers))].tolist()
    width, height = (side * random.uniform(0.1, 0.32, 2)).tolist()
    stomach = np.zeros_like(source.image)
    cv2.ellipse(stomach, ((column, row), (width, height), random.uniform(-40, 40)), (255,), -1)
    stomach *= depth > random.uniform(2, 6)  # its wall may be all that separates it from lung
    gas = stomach.copy()
    fluid_row = max(int(row + height * random.uniform(-0.35, 0.3)), 0)
    gas[fluid_row if random.random() < 0.65 else 0 :] = 0
    if not gas.any() or random.random() < 0.3:
        window = get_bounding_window(stomach)
        noise: np.ndarray = random.standard_normal(gas[window].shape, np.float32)
        noise = cv2.GaussianBlur(noise, (0, 0), random.uniform(0.9, 2.5))
        bubbles = (noise / noise.std() - random.uniform(0.3, 2.0)).clip(0, 1)
        gas[window] = np.maximum(gas[window], stomach[window] * bubbles * random.uniform(0.4, 0.85))
    return _blend_gas(source, gas, random)


def add_diaphragm_dome(source: SourceSlice, random: Generator) -> SourceSlice:
    """Paint the top of the diaphragm into a lung: a smooth disc with a partial-volume halo."""
    if source.lungs is None:
        return source
    depth = cv2.distanceTransform(np.ascontiguousarray(source.lungs[::4, ::4]), cv2.DIST_L2, 3)
    if depth.max() < source.box_side / 60:
        return source
    centers = 4 * np.argwhere(depth > 0.5 * depth.max())
    row, column = centers[random.integers(len(centers))].tolist()
    axes = source.box_side * random.uniform(0.12, 0.26) * random.uniform(0.8, 1.25, 2)
    coarse: np.ndarray = np.zeros(depth.shape, np.float32)
    ellipse = (column / 4, row / 4), (axes / 4).tolist(), random.uniform(0, 180)
    cv2.ellipse(coarse, ellipse, (1,), -1)
    coarse = cv2.GaussianBlur(coarse, (0, 0), random.uniform(0.7, 2.8))
    alpha = cv2.resize(coarse, source.image.shape[::-1]) * min(random.uniform(0.4, 1.4), 1)
    headroom = np.maximum(source.tissue_level - cv2.blur(source.image, (3, 3)).astype("f4"), 0)
    image = cv2.convertScaleAbs(source.image + alpha * headroom * (source.lungs > 0))
    return source._replace(image=image, lungs=source.lungs * (alpha < 0.6))


@cache
def _load_photograph(name: str) -> np.ndarray:
    encoded = np.fromfile(PHOTOGRAPH_DIRECTORY / name, np.uint8)
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))


def _measure_tissue_depth(source: SourceSlice) -> np.ndarray:
    """Return each pixel's distance from air, lung and lesions."""
    tissue = (cv2.blur(source.image, (7, 7)) > 150) & (source.infection == 0)
    if source.lungs is not None:
        tissue &= source.lungs == 0
    return cv2.distanceTransform(tissue.view(np.uint8), cv2.DIST_L2, 3)


def _blend_gas(source: SourceSlice, gas: np.ndarray, random: Generator) -> SourceSlice:
    """`gas` is uint8, where 255 replaces the tissue entirely."""
    window = get_bounding_window(gas)
    region = source.image[window].astype(np.float32)
    alpha = cv2.GaussianBlur(gas[window], (0, 0), random.uniform(0.7, 1.5)) / np.float32(255)
    sample = source.image[::4, ::4]
    air_level = np.percentile(sample[sample > 8], 5) if sample.max() > 8 else 0
    # Keep the slice's own noise, so that smoothness does not identify the painted gas.
    noise = (region - cv2.GaussianBlur(region, (0, 0), 1.5)).clip(-5, 5)
    target = noise + float(air_level + random.uniform(0, 16))
    image = source.image.copy()
    image[window] = cv2.convertScaleAbs(region + alpha * (target - region))
    return source._replace(image=image)
