"""The readers of DICOM CT and DICOM SEG."""
