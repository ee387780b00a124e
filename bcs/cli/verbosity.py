"""The `--verbose` option."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

LOG_FORMAT = "%(asctime)s %(levelname)s %(name)s: %(message)s"


class _StderrHandler(logging.StreamHandler):
    """Looks up `sys.stderr` for each record, since a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stderr
        super().emit(record)


@contextmanager
def _log_to_stderr(logger: logging.Logger) -> Iterator[None]:
    handler = _StderrHandler()
    handler.setFormatter(logging.Formatter(LOG_FORMAT))
    previous_level, previous_propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    logger.propagate = False  # a library's root handler would print each record again
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
        logger.propagate = previous_propagate


def _enable_logging(context: typer.Context, is_verbose: bool) -> None:
    # Only this package's logger: a library's debug records can quote a header.
    logger = logging.getLogger("bcs")
    is_enabled = any(isinstance(handler, _StderrHandler) for handler in logger.handlers)
    if is_verbose and not is_enabled:
        context.with_resource(_log_to_stderr(logger))


Verbose = Annotated[
    bool,
    typer.Option(
        "--verbose",
        callback=_enable_logging,
        help="Log devices, timings and the causes of errors to standard error.",
    ),
]
