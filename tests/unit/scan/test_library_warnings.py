"""The readers' lenient parsing does not affect the caller's own use of pydicom."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import pydicom
import pytest

import bcs
from bcs.scan.dicom.parsing import guard_parsing
from bcs.scan.files import File
from tests.support.phantoms import create_dicom_slice, write_dicom


@pytest.fixture
def malformed_path(tmp_path):
    with pydicom.config.disable_value_validation():
        return write_dicom(create_dicom_slice(SeriesInstanceUID="Quux^Zelda"), tmp_path / "x.dcm")


def read_series_uid(path):
    return pydicom.dcmread(path).SeriesInstanceUID


def test_reading_emits_no_header_value_and_leaves_validation_on(malformed_path, caplog):
    with warnings.catch_warnings(record=True, action="always") as caught:
        bcs.read_scan(malformed_path)
        assert not caught and not caplog.records
        read_series_uid(malformed_path)
    assert "Quux" in str(caught[0].message) and "Quux" in caplog.text


def test_strict_caller_stays_strict_while_another_thread_reads(malformed_path):
    with (
        pydicom.config.strict_reading(),
        ThreadPoolExecutor(1) as pool,
        guard_parsing(File.from_path("x.dcm", malformed_path)),
    ):
        assert read_series_uid(malformed_path) == "Quux^Zelda"
        assert isinstance(pool.submit(read_series_uid, malformed_path).exception(), ValueError)
