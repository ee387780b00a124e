import logging

import pytest

from tests.support.cli import run_cli
from tests.support.phantoms import PATIENT_IDENTIFIERS, create_dicom_slice, write_dicom


def test_verbose_logs_timings_and_causes_without_patient_data(tmp_path):
    valid_path = write_dicom(create_dicom_slice(), tmp_path / "valid.dcm")
    damaged_path = tmp_path / "damaged.dcm"
    patient_id_tag = b"\x10\x00\x20\x00"
    damaged_path.write_bytes(
        valid_path.read_bytes().replace(patient_id_tag + b"LO", patient_id_tag + b"LF")
    )
    arguments = "segment", valid_path, damaged_path, "--out", tmp_path / "out", "--device", "cpu"

    process = run_cli("--verbose", *arguments)
    assert process.exit_code == 2
    assert "INFO bcs.cases.batch: Scan " in process.stderr
    assert "DEBUG bcs.errors: Unreadable DICOM file: " in process.stderr
    assert " at pydicom." in process.stderr and "bcs." not in process.stdout
    assert not any(identifier in process.output.encode() for identifier in PATIENT_IDENTIFIERS)

    assert run_cli(*arguments).stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("arguments", "record_count"),
    [("app", 0), ("--verbose app", 1), ("app --verbose", 1), ("--verbose app --verbose", 1)],
)
def test_app_logs_each_record_once_if_verbose(arguments, record_count, monkeypatch):
    def run_streamlit(streamlit_arguments, prog_name):
        assert streamlit_arguments[2:] == ["--server.port", "8600"]
        logging.getLogger("bcs.ui").debug("own record")
        logging.getLogger("pydicom").debug("library record")

    monkeypatch.setattr("streamlit.web.cli.main", run_streamlit)
    process = run_cli(*arguments.split(), "--server.port", 8600)
    assert process.exit_code == 0 and "library record" not in process.stderr
    assert process.stderr.count("own record") == record_count
