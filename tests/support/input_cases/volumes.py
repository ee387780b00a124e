"""NIfTI, Analyze, NRRD and MetaImage input cases."""

import gzip

import nibabel
import numpy as np

from bcs.preprocessing import apply_network_window
from tests.support.file_writers import create_itk_image, write_itk_image
from tests.support.input_cases.checks import (
    assert_matches_phantom,
    expect_error,
    expect_no_sides,
    expect_no_volumes,
)
from tests.support.input_cases.registry import register_case
from tests.support.phantoms import (
    PIXEL_SPACING_MM,
    SLICE_SPACING_MM,
    create_dicom_series,
    create_nifti,
    get_phantom,
    write_dicom_series,
    write_nifti,
)
from tests.support.segmentations import get_phantom_segmentation


@register_case("RAS", "LPS", "SLA")
def create_nifti_axes(directory, axis_codes):
    path = write_nifti(create_nifti(axis_codes=axis_codes), directory / "x.nii.gz")
    return path, assert_matches_phantom


@register_case("plain", "upper-case", "float", "scaled", "fourth-axis", "skewed")
def create_nifti_variant(directory, kind):
    image = create_nifti()
    values, affine = np.asarray(image.dataobj), image.affine.copy()
    affine[0, 1] += 0.004 * (kind == "skewed")
    values = {
        "float": values.astype(np.float32),
        "scaled": ((values + 1024) * 2).astype(np.uint16),
        "fourth-axis": values[..., None],
    }.get(kind, values)
    image = type(image)(values, affine)
    if kind == "scaled":
        image.header.set_slope_inter(0.5, -1024)
    if kind == "upper-case":
        (directory / "X.NII.GZ").write_bytes(gzip.compress(image.to_bytes()))
        return directory / "X.NII.GZ", assert_matches_phantom
    return write_nifti(image, directory / "x.nii"), assert_matches_phantom


@register_case()
def create_nifti_windowed(directory):
    def check(result):
        assert result.scan.is_windowed and result.measurements.total.infection_ml is None
        assert np.array_equal(result.infection, get_phantom_segmentation().infection)

    volume = np.stack([apply_network_window(hu) for hu in get_phantom().scan.pixels]).astype(
        np.float32
    )
    return write_nifti(create_nifti(volume), directory / "x.nii.gz"), check


@register_case("x.nrrd", "x.mha", "s/x.nhdr", "s/x.mhd", "s/x.hdr", "s/x.img.gz")
def create_volume_format(directory, name):
    write_itk_image(directory / name, compress=name in ("x.nrrd", "s/x.mhd"))
    return directory / name.split("/")[0], assert_matches_phantom


@register_case()
def create_nifti_with_placeholder_geometry(directory):
    def check(result):
        assert result.measurements.total.lung_ml is None and not result.scan.sides_known

    image = create_nifti()
    path = write_nifti(type(image)(np.asarray(image.dataobj), np.eye(4)), directory / "x.nii")
    return path, check


@register_case("conflict", "spacing-only", "itk-spacing-only", "analyze")
def create_unreliable_orientation(directory, kind):
    image = create_nifti(axis_codes="RAS" if kind == "spacing-only" else "LPS")
    values, spacing = (
        np.asarray(image.dataobj),
        np.diag([PIXEL_SPACING_MM, PIXEL_SPACING_MM, SLICE_SPACING_MM, 1]),
    )
    if kind == "conflict":
        image.set_qform(image.affine, "scanner")
        image.set_sform(np.diag([-1, 1, 1, 1]) @ image.affine, "aligned")
        return write_nifti(image, directory / "x.nii"), expect_no_sides("qform and sform")
    if kind == "itk-spacing-only":
        image = create_itk_image()
        image.SetOrigin((0, 0, 0))
        path = write_itk_image(directory / "x.nrrd", image)
    elif kind == "analyze":
        image = nibabel.AnalyzeImage(values[:, ::-1], spacing)
        path = write_nifti(image, directory / "s" / "x.hdr").parent
    else:
        path = write_nifti(nibabel.Nifti1Image(values, spacing), directory / "x.nii")
    return path, expect_no_sides("no orientation")


@register_case("unit-sform", "other-step", "meters", "centimeters", "dicom-centimeters")
def create_unreliable_scale(directory, kind):
    if kind == "dicom-centimeters":
        series = create_dicom_series(PixelSpacing=[PIXEL_SPACING_MM / 10] * 2)
        return write_dicom_series(series, directory / "s"), expect_no_volumes(
            "impossible for a chest"
        )
    image = create_nifti()
    if kind == "meters":
        image.header.set_xyzt_units("meter")
    elif kind == "centimeters":
        image = nibabel.Nifti1Image(image.dataobj, np.diag([0.1, 0.1, 0.1, 1]) @ image.affine)
    else:
        sform = image.affine.copy()
        sform[:3, :3] = (
            np.sign(sform[:3, :3]) if kind == "unit-sform" else sform[:3, :3] * [1, 1, 0.5]
        )
        image = nibabel.Nifti1Image(image.dataobj, None, image.header)
        image.header.set_sform(sform, "scanner")
    cause = "impossible for a chest" if kind.endswith("meters") else "different scales"
    return write_nifti(image, directory / "x.nii"), expect_no_volumes(cause)


@register_case()
def create_header_without_data(directory):
    path = write_itk_image(directory / "x.mhd")
    path.with_suffix(".raw").unlink()
    return expect_error(path, "data file")


@register_case()
def create_nifti_over_limit(directory):
    """The header declares more than the file contains, so decoding would raise another error."""
    header = create_nifti().header
    header.set_data_shape((512, 512, 9000))
    (directory / "x.nii").write_bytes(header.binaryblock + bytes(64))
    return expect_error(directory / "x.nii", "limit")
