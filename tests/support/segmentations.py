"""Segmentations that several tests compare against, computed once a process."""

from functools import cache

import bcs
from tests.support.phantoms import get_phantom


@cache
def get_phantom_segmentation():
    return bcs.Segmenter(device="cpu").segment(get_phantom().scan)
