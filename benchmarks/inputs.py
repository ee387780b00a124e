"""Benchmark inputs, derived from scans of a hospital outside the training set."""

import zipfile
from pathlib import Path

import imagecodecs
import nibabel
import numpy as np
from PIL import Image
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.uid import JPEGLosslessSV1

import bcs
from bcs.preprocessing import apply_network_window
from benchmarks.common import Workspace


def write_series(workspace: Workspace, slice_count: int, *, compressed: bool = False) -> Path:
    """Interpolate the real series to `slice_count` slices; `compressed` selects lossless JPEG."""
    directory = workspace.scratch_directory / f"series{slice_count}{'jpeg' if compressed else ''}"
    if directory.exists():
        return directory
    directory.mkdir()
    scan = bcs.read_scan(workspace.data_directory / "dicom" / "covid-series")
    dataset = scan.dicom_frames[0].header
    for index, position in enumerate(np.linspace(0, scan.slice_count - 1.001, slice_count)):
        first, second = scan.pixels[int(position) : int(position) + 2].astype(np.float32)
        stored_values = (first + position % 1 * (second - first) + 1024).clip(0).astype(np.uint16)
        dataset.file_meta = FileMetaDataset()
        dataset.pop("PixelData", None)
        dataset.set_pixel_data(stored_values, "MONOCHROME2", 16)
        if compressed:
            frame = imagecodecs.jpeg8_encode(stored_values, lossless=True, bitspersample=16)
            dataset.PixelData = encapsulate([bytes(frame)])
            dataset["PixelData"].is_undefined_length = True
            dataset.file_meta.TransferSyntaxUID = JPEGLosslessSV1
        dataset.InstanceNumber = index + 1
        dataset.ImagePositionPatient[2] = round(-5 * position, 3)
        dataset.save_as(directory / f"{index}.dcm", enforce_file_format=True)
    return directory


def write_series_zip(workspace: Workspace, slice_count: int) -> Path:
    path = workspace.scratch_directory / f"series{slice_count}.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for file in write_series(workspace, slice_count).iterdir():
            archive.write(file, file.name)
    return path


def write_nifti_volume(workspace: Workspace, slice_count: int) -> Path:
    path = workspace.scratch_directory / f"{slice_count}.nii.gz"
    pixels = bcs.read_scan(write_series(workspace, slice_count)).pixels
    nibabel.Nifti1Image(pixels.T, np.diag([-0.7, -0.7, -305 / slice_count, 1])).to_filename(path)
    return path


def write_png_slice(workspace: Workspace) -> Path:
    path = workspace.scratch_directory / "slice.png"
    pixels = bcs.read_scan(workspace.list_single_slices()[0]).pixels
    Image.fromarray(apply_network_window(pixels[0])).save(path)
    return path


def write_tiff_stack(workspace: Workspace, slice_count: int) -> Path:
    path = workspace.scratch_directory / f"{slice_count}.tif"
    pixels = bcs.read_scan(write_series(workspace, slice_count)).pixels
    first, *remaining = (Image.fromarray(apply_network_window(plane)) for plane in pixels)
    first.save(path, save_all=True, append_images=remaining)
    return path
