"""Suppress library diagnostics in the current thread only.

They quote malformed header values, which can name the patient. `warnings.catch_warnings` and
`pydicom.config.disable_value_validation` swap process-wide state, so they would affect the caller's
other threads, and restore the wrong state when two reads overlap.
"""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

is_suppressing = ContextVar("is_suppressing", default=False)


class _MatchWhileSuppressing(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return is_suppressing.get()


class _SuppressedWarning(Warning, metaclass=_MatchWhileSuppressing):
    """A filter category that matches every warning inside the context, and none outside it."""


def _filter_log_record(record: logging.LogRecord) -> bool:
    return not is_suppressing.get()


@contextmanager
def suppress_library_warnings() -> Iterator[None]:
    """Drop warnings, and pydicom's and nibabel's log records. Do not yield inside this context."""
    if not warnings.filters or warnings.filters[0][2] is not _SuppressedWarning:
        warnings.simplefilter("ignore", _SuppressedWarning)
    for logger_name in ("pydicom", "nibabel.global"):
        logging.getLogger(logger_name).addFilter(_filter_log_record)  # idempotent
    token = is_suppressing.set(True)
    try:
        yield
    finally:
        is_suppressing.reset(token)
