"""A deliberate change to the image or the network, which every saved image must state."""

from typing import NamedTuple


class Alteration(NamedTuple):
    description: str
    label: str = "ALTERED"  # drawn on each panel, so that cropping the caption does not hide it
