"""Masks are matched to a scan by position."""

import gzip

import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK
from pydicom.sr.codedict import codes

import bcs
from bcs.scan.files import File, list_files
from bcs.scan.mask import read_labels_on_scan, read_opacity_mask
from tests.support.file_writers import create_itk_image, write_itk_image
from tests.support.phantoms import (
    PIXEL_SPACING_MM,
    SLICE_SPACING_MM,
    create_dicom_series,
    create_reoriented_series,
    get_phantom,
    write_dicom_series,
)


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    return bcs.read_scan(
        write_dicom_series(
            create_reoriented_series(True, False, True), tmp_path_factory.mktemp("ct")
        )
    )


def create_cropped_mask():
    mask = get_phantom().infection.astype(np.uint8)
    image = create_itk_image(mask)
    return image[tuple(slice(axis.min(), axis.max() + 1) for axis in np.nonzero(mask[::-1].T))]


def read_mask(path, scan):
    return read_opacity_mask(list_files(path)[0], scan)


@pytest.mark.parametrize("name", ["m.seg.nrrd", "m.nii.gz", "m.mhd"])
@pytest.mark.parametrize("orientation", ["LPS", "RAI", "SLA"])
def test_cropped_mask_is_matched_by_position(name, orientation, scan, tmp_path):
    image = SimpleITK.DICOMOrient(create_cropped_mask(), orientation)
    path = write_itk_image(tmp_path / name, image, compress=True)
    assert np.array_equal(read_mask(path, scan), get_phantom().infection)


@pytest.mark.parametrize("defect", ["between-pixels", "outside", "pixel-spacing", "coarser-step"])
def test_mask_on_another_grid_is_rejected(defect, scan, tmp_path):
    image = create_cropped_mask()
    if defect == "pixel-spacing":
        image.SetSpacing((1.02 * PIXEL_SPACING_MM, 1.02 * PIXEL_SPACING_MM, SLICE_SPACING_MM))
    elif defect == "coarser-step":
        image = image[:, :, ::2]
    else:
        shift = (
            (PIXEL_SPACING_MM / 2, 0, 0)
            if defect == "between-pixels"
            else (0, 0, 10 * SLICE_SPACING_MM)
        )
        image.SetOrigin(np.add(image.GetOrigin(), shift))
    with pytest.raises(bcs.BcsError, match="scan's own grid"):
        read_mask(write_itk_image(tmp_path / "m.nrrd", image), scan)


def test_slicer_layers_in_ras_become_segment_numbers(scan):
    lungs, lesions = get_phantom().lungs | get_phantom().infection, get_phantom().infection
    layers = np.stack([lesions, lungs], axis=-1).astype(np.uint8)
    header = f"""NRRD0004
# Complete NRRD file format specification index: http://teem.sourceforge.net/nrrd/format.html
type: unsigned char
dimension: 4
space: right-anterior-superior
sizes: 2 256 256 16
space directions: none (-{PIXEL_SPACING_MM},0,0) (0,-{PIXEL_SPACING_MM},0) (0,0,-{SLICE_SPACING_MM})
kinds: list domain domain domain
encoding: gzip
space origin: (180,180,-{SLICE_SPACING_MM / 2})
Segment0_ID:=Segment_1
Segment0_LabelValue:=1
Segment0_Layer:=0
Segment1_ID:=Segment_2
Segment1_LabelValue:=1
Segment1_Layer:=1

"""
    file = File.from_bytes("m.seg.nrrd", header.encode() + gzip.compress(layers.tobytes()))
    assert np.array_equal(read_labels_on_scan(file, scan), np.where(lesions, 1, 2 * lungs))
    with pytest.raises(bcs.BcsError, match="2 looks like lung"):
        read_opacity_mask(file, scan)


def write_highdicom_seg(path, segmentation_type="BINARY", syntax=None, step=1, **tags):
    """Write the phantom's lesions, cropped to 255 × 253 so that packed frames straddle bytes."""
    empty_tags = dict.fromkeys(("PatientSex", "StudyID", "StudyTime", "AccessionNumber"))
    series = create_dicom_series(
        SpacingBetweenSlices=step * SLICE_SPACING_MM, **empty_tags, **tags
    )[::step]
    for dataset in series:
        dataset.Rows, dataset.Columns = 255, 253
    category = codes.SCT.MorphologicallyAbnormalStructure
    segment = highdicom.seg.SegmentDescription(1, "GGO", category, category, "MANUAL")
    highdicom.seg.Segmentation(
        source_images=series,
        pixel_array=get_phantom().infection[::step, :255, :253].astype(np.uint8),
        segmentation_type=segmentation_type,
        segment_descriptions=[segment],
        transfer_syntax_uid=syntax or pydicom.uid.ExplicitVRLittleEndian,
        **{f"{level}_instance_uid": highdicom.UID() for level in ("series", "sop")},
        **dict.fromkeys(("series_number", "instance_number"), 1),
        **dict.fromkeys(("manufacturer", "manufacturer_model_name"), "test"),
        **dict.fromkeys(("software_versions", "device_serial_number"), "1"),
    ).save_as(path)
    return path


@pytest.mark.parametrize(
    "segmentation_type, syntax",
    [("BINARY", None), ("FRACTIONAL", pydicom.uid.RLELossless), ("LABELMAP", None)],
)
def test_dicom_seg_is_matched_by_position(segmentation_type, syntax, scan, tmp_path):
    path = write_highdicom_seg(tmp_path / "m.dcm", segmentation_type, syntax)
    assert np.array_equal(read_mask(path, scan), get_phantom().infection)


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"FrameOfReferenceUID": "1.9"}, "FrameOfReferenceUID"),
        ({"PixelSpacing": [1, 1]}, "scan's voxels"),
        ({"step": 2}, "scan's voxels"),
    ],
)
def test_dicom_seg_of_another_series_is_rejected(options, cause, scan, tmp_path):
    with pytest.raises(bcs.BcsError, match=cause):
        read_mask(write_highdicom_seg(tmp_path / "m.dcm", **options), scan)


def test_each_slice_takes_one_plane_of_a_mask_with_a_finer_step(tmp_path):
    scan = bcs.read_scan(write_dicom_series(create_dicom_series()[::5], tmp_path / "ct"))
    volume = write_itk_image(tmp_path / "m.nrrd", create_cropped_mask())
    for path in (volume, write_highdicom_seg(tmp_path / "m.dcm")):
        assert np.array_equal(read_mask(path, scan), get_phantom().infection[::5])
