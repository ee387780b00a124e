import shutil

import pytest


@pytest.fixture
def dataset_directory(phantom_dataset_directory, tmp_path):
    """A writable copy of the phantom data set."""
    return shutil.copytree(phantom_dataset_directory, tmp_path / "set")
