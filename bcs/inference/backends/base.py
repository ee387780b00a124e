"""The protocol that every inference back end implements."""

from typing import Protocol

import numpy as np

Maps = dict[str, np.ndarray]  # by name: uint8 (slices, rows, columns); 255 is a probability of 1


class Backend(Protocol):
    """A runtime that executes the network."""

    description: str
    batch_size: int  # the slice count that saturates the device

    def run(self, images: np.ndarray) -> Maps:
        """Run the network on uint8 `images`, shaped (slices, rows, columns)."""

    def get_concurrent_backend(self) -> tuple[Backend, int]:
        """Return a back end configured for concurrent `run` calls, and the thread count to use."""
