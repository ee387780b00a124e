"""Masks as a DICOM Segmentation. It must match its study, so it carries the patient's identity.

The object is written with pydicom, one bit-packed frame at a time. highdicom's constructor needs
every segment as a whole volume, and rejects many sources that the readers accept. The tests read
the output back with highdicom, as an independent implementation.
"""

from bcs.export.dicom_seg.source import check_seg_source
from bcs.export.dicom_seg.writer import encode_seg, estimate_seg_bytes

__all__ = ["check_seg_source", "encode_seg", "estimate_seg_bytes"]
