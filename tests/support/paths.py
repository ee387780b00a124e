"""The locations of the repository and of the real test data."""

import os
from pathlib import Path

import pytest

REPOSITORY_ROOT = Path(__file__).parents[2]
REAL_DATA_DIRECTORY = Path(
    os.environ.get("BCS_TEST_DATA", REPOSITORY_ROOT.parent / "shared" / "data")
)


def require_real_data():
    """Return REAL_DATA_DIRECTORY, or skip the test if it does not exist."""
    if not REAL_DATA_DIRECTORY.is_dir():
        pytest.skip(f"the real data is not in {REAL_DATA_DIRECTORY}; set BCS_TEST_DATA")
    return REAL_DATA_DIRECTORY


def get_real_dicom_path(name):
    return require_real_data() / "dicom" / name
