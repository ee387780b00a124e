"""The phantom and its file writers. They are defined in benchmarks/, which cannot import tests."""

from benchmarks.phantom_files import (
    MIDDLE_SLICE_INDEX,
    PATIENT_IDENTIFIERS,
    PATIENT_TAGS,
    PIXEL_SPACING_MM,
    SLICE_SPACING_MM,
    create_dicom_series,
    create_dicom_slice,
    create_enhanced_dicom,
    create_nifti,
    create_reoriented_series,
    get_phantom,
    get_windowed_slice,
    write_dicom,
    write_dicom_series,
    write_nifti,
    zip_directory,
)

__all__ = [
    "MIDDLE_SLICE_INDEX",
    "PATIENT_IDENTIFIERS",
    "PATIENT_TAGS",
    "PIXEL_SPACING_MM",
    "SLICE_SPACING_MM",
    "create_dicom_series",
    "create_dicom_slice",
    "create_enhanced_dicom",
    "create_nifti",
    "create_reoriented_series",
    "get_phantom",
    "get_windowed_slice",
    "write_dicom",
    "write_dicom_series",
    "write_nifti",
    "zip_directory",
]
