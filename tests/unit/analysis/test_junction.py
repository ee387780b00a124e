import numpy as np
import pytest

from bcs.analysis.lungs import LEFT, RIGHT
from tests.support.phantoms import get_phantom
from tests.support.synthetic_maps import create_from_masks


@pytest.mark.parametrize("seed", range(6))
def test_touching_lungs_are_divided_along_the_junction_line(seed):
    rng = np.random.default_rng(seed)
    rows, columns = np.indices((200, 256))
    junction = 128 + rng.uniform(-18, 18) + rng.uniform(-0.9, 0.9) * (rows.clip(40, 85) - 62)
    junction += rng.uniform(-4, 4) * np.sin(rows / 9)
    junction = np.where(rows > 100, 128, junction)
    thorax = np.hypot((rows - 105) / 70, (columns - 128) / 105) < 1
    lungs = thorax & ~((rows > 85) & (abs(columns - 128) < 42))
    hu = np.select([lungs & (abs(columns - junction) < 0.8), lungs], [-650, -880], 40)
    pixels = (hu + rng.normal(0, 20, hu.shape))[None]
    geometry = get_phantom().scan.extract_slice(0).geometry
    result = create_from_masks(pixels, lungs[None], geometry=geometry)
    expected = lungs * np.where(columns < junction, RIGHT, LEFT)
    assert not ((result.sides[0] != expected) & (abs(columns - junction) > 2.5)).any()
