"""The network's maps, stored as uint8 at their native resolution over the lung crop."""

from dataclasses import dataclass

import cv2
import numpy as np

from bcs.preprocessing import Box

DEFAULT_ATTENTION_LEVEL = 2


@dataclass(frozen=True, eq=False)
class MapStack:
    box: Box
    values: np.ndarray  # uint8 (slices, rows, columns); 255 is a probability of 1

    def resize_to_box(self, index: int) -> np.ndarray:
        """Return the map of slice `index` on the scan's pixel grid, within `box`."""
        return cv2.resize(self.values[index], (self.box.columns, self.box.rows))

    def resize_to_slice(self, index: int, shape: tuple[int, ...]) -> np.ndarray:
        """Return the map of slice `index` on a whole slice of `shape`, with 0 outside `box`."""
        plane = np.zeros(shape[-2:], np.uint8)
        plane[self.box.window] = self.resize_to_box(index)
        return plane


def get_map_key(name: str, attention_level: int = DEFAULT_ATTENTION_LEVEL) -> str:
    """Return the key of map `name` in `Segmentation.maps`. Spatial attention has one per level."""
    return f"{name}_{attention_level}" if name == "spatial_attention" else name
