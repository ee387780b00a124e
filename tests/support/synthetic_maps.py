"""Segmentations built from given maps, so that no result depends on the weights."""

from dataclasses import replace
from functools import cache

import numpy as np

from bcs import Scan, Segmentation
from bcs.analysis.maps import MapStack
from bcs.inference.segmentation import Provenance
from bcs.network.model_file import ModelFile
from bcs.preprocessing import Box
from tests.support.phantoms import get_phantom

PEAK_VOLUME_SHAPE = (13, 90, 140)
PEAK_CENTERS = [(6, 45, 45), (6, 45, 71), (6, 45, 97)]


@cache
def get_provenance():
    return Provenance(ModelFile.open().info, "0" * 64, "no back end")


def create_segmentation(scan, probability, lung, *, box=None, threshold=0.5):
    """Use uint8 `probability` and `lung` as the network's maps over `box`, by default the slice."""
    box = box or Box.from_shape(scan.pixels.shape)
    maps = {
        "probability": MapStack(box, np.ascontiguousarray(probability)),
        "lung": MapStack(box, np.ascontiguousarray(lung)),
    }
    return Segmentation(scan, maps, get_provenance(), threshold)


def get_phantom_volumes():
    phantom = get_phantom()
    return phantom.scan.pixels, phantom.lungs, phantom.infection


def create_from_masks(pixels, lungs, infection=None, **scan_fields):
    """Use boolean masks as the maps. Unless it is uint8, the scan has the phantom's geometry."""
    infection = np.zeros_like(lungs) if infection is None else infection
    pixels = np.ascontiguousarray(pixels)
    if pixels.dtype == np.uint8:
        scan = Scan("", pixels)
    else:
        scan = replace(get_phantom().scan, pixels=pixels, **scan_fields)
    return create_segmentation(scan, infection * np.uint8(255), lungs * np.uint8(255))


def create_from_probability(probability):
    """Place `probability` in one box-shaped lung."""
    lung = np.zeros_like(probability)
    lung[:, 4:-4, 4:-4] = 255
    scan = Scan("", np.where(lung, -800, 40).astype(np.int16))
    return create_segmentation(scan, probability, lung)


def create_peak(center, height=250):
    offsets = (np.indices(PEAK_VOLUME_SHAPE).T - center) / (2, 8, 8)
    return (height * np.exp(-(offsets**2).sum(axis=-1).T / 2)).astype(np.uint8)


@cache
def get_three_peaks():
    """Return a probability whose peaks are separate at a threshold of 0.5, and join below it."""
    return np.max([create_peak(center) for center in PEAK_CENTERS], axis=0)
