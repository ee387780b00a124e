"""Users' inputs with their expected outcomes, shared by the API, command and browser tests.

Each case writes its input to an empty directory, and returns the path and a check function. The
check receives the result of `segment_or_get_error`.
"""

import bcs
from tests.support.input_cases import archives, dicom, images, volumes  # noqa: F401
from tests.support.input_cases.registry import INPUT_CASES

# One case for each way that an upload or a result differs on the page. None needs real data.
BROWSER_CASE_NAMES = (
    'file_name-<b>é 肺 "q" =1+1 *a* $x$.dcm',
    "series-dicomdir",
    "series_with_unrelated_files",
    "two_scans-patient",
    "slice_gap-truncated",
    "nifti_axes-SLA",
    "volume_format-s/x.mhd",
    "image-RGB.jpg",
    "non_chest_image-camera",
    "invalid_zip-encrypted",
)
LIMIT_CASE_NAMES = tuple(name for name in INPUT_CASES if "limit" in name)
NESTED_ARCHIVE_CASE_NAME = "nested_zip"


def segment_or_get_error(segmenter, path):
    """Return the segmentation of the likeliest scan in `path`, or the `BcsError`."""
    try:
        found = bcs.find_scans(path)
        return segmenter.segment(found.read(found.likeliest))
    except bcs.BcsError as error:
        return error
