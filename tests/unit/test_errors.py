import logging
import pickle

import pytest

import bcs
from bcs.errors import format_exception_origin, translate_read_errors

PATIENT_NAME = "Quux^Zelda"


def run_in_module(module_name, source):
    """Execute `source` as if it were code of the module `module_name`."""
    error = bcs.BcsError()
    with translate_read_errors("Quux.dcm", "DICOM file"):
        exec(source, {"__name__": module_name, "bcs": bcs, "error": error, "name": PATIENT_NAME})


def test_cause_is_logged_and_stored_without_patient_data(caplog):
    source = "try: {}[name]\nexcept KeyError: int(name)"
    with caplog.at_level(logging.DEBUG, "bcs"), pytest.raises(bcs.DamagedFileError) as raised:
        run_in_module("library.parser", source)
    error = raised.value
    assert str(error) == "Quux.dcm is a damaged or incomplete DICOM file; export it again."
    assert error.cause.startswith("ValueError at library.parser:2 < ")
    assert error.cause.endswith("; caused by KeyError at library.parser:1")
    assert error.cause in caplog.text and "Quux" not in caplog.text
    assert error.__cause__ is None and error.__suppress_context__
    assert pickle.loads(pickle.dumps(error)).cause == error.cause


@pytest.mark.parametrize(
    ("source", "error_type"),
    [
        ("undefined_name", NameError),
        ("import bcs.missing_module", ImportError),
        ("assert False", AssertionError),
        ("bcs.errors.missing_function", AttributeError),
        ("bcs.BcsError.missing_method", AttributeError),
        ("error.missing_attribute", AttributeError),
    ],
)
def test_own_programming_error_is_not_reported_as_damage(source, error_type):
    with pytest.raises(error_type):
        run_in_module("bcs.scan.reader", source)
    with pytest.raises(bcs.DamagedFileError):
        run_in_module("library.parser", source)


@pytest.mark.parametrize("source", ["float(None)", "name.is_integer()", "{}[name]", "1 / 0"])
def test_error_that_a_header_value_can_cause_is_reported_as_damage(source):
    with pytest.raises(bcs.DamagedFileError):
        run_in_module("bcs.scan.reader", source)


def test_permission_and_memory_errors_are_not_reported_as_damage():
    with pytest.raises(bcs.BcsError, match="check its permissions"):
        run_in_module("library.parser", "raise PermissionError")
    with pytest.raises(MemoryError):
        run_in_module("library.parser", "raise MemoryError")


def test_cyclic_causes_are_listed_once():
    error = ValueError(PATIENT_NAME)
    error.__cause__ = error
    assert format_exception_origin(error) == "ValueError at no frame"
