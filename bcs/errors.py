"""The exceptions that pages and commands show to users."""

import errno
import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from types import ModuleType

logger = logging.getLogger(__name__)

MAX_LOCATION_COUNT = 12
OS_ERROR_CAUSES = {
    errno.ENOSPC: "the disk is full; free some space or choose another disk",
    errno.EDQUOT: "the disk quota is used up; free some space or choose another disk",
    errno.EFBIG: "the file exceeds the disk's file size limit; choose another disk",
    errno.EROFS: "the disk is read-only; choose a writable disk",
    errno.EACCES: "permission is denied; check the permissions or choose another directory",
    errno.EPERM: "permission is denied; check the permissions or choose another directory",
    errno.EEXIST: "a file already has that name; choose another name",
    errno.ENOTDIR: "part of the path is a file, not a directory; check the path",
}


class BcsError(Exception):
    """An error that the user can correct. Its message names the input, the cause and the remedy."""


class DamagedFileError(BcsError):
    """A file could not be parsed.

    Attributes:
        cause: The type and traceback locations of the parser's exception. It holds no message,
            and so no patient data.
    """

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause


class StorageError(BcsError):
    """A file could not be written. `__cause__` is the `OSError`."""


def describe_os_error(error: OSError, subject: str = "A file could not be read or written") -> str:
    """Return `subject`, the cause of `error` and the remedy, as one sentence with no path."""
    cause = OS_ERROR_CAUSES.get(error.errno or 0) or error.strerror or str(error)
    return f"{subject}: {cause.rstrip('.')}."


@contextmanager
def translate_write_errors(path: str | PathLike[str]) -> Iterator[None]:
    """Raise an `OSError` as a `StorageError` that names `path` and the cause."""
    try:
        yield
    except OSError as error:
        raise StorageError(describe_os_error(error, f"{path} could not be written")) from error


@contextmanager
def translate_read_errors(name: str, file_type: str) -> Iterator[None]:
    """Raise a parser's exception as a `DamagedFileError` that names the file.

    The original message is dropped, since it may quote a header, and so the patient.
    """
    try:
        yield
    except BcsError, MemoryError:
        raise
    except PermissionError:
        raise BcsError(f"{name} may not be read; check its permissions.") from None
    except Exception as error:
        if _is_programming_error(error):
            raise
        cause = format_exception_origin(error)
        # `name` is omitted: a file can be named after its patient.
        logger.debug("Unreadable %s: %s", file_type, cause)
        message = f"{name} is a damaged or incomplete {file_type}; export it again."
        raise DamagedFileError(message, cause) from None


def format_exception_origin(error: BaseException) -> str:
    """Return the type and traceback locations of `error` and of its causes, with no message."""
    chain: list[BaseException] = []
    current: BaseException | None = error
    while current is not None and current not in chain:
        chain.append(current)
        current = current.__cause__ or current.__context__
    return "; caused by ".join(map(_format_type_and_locations, chain))


def _format_type_and_locations(error: BaseException) -> str:
    locations = [f"{module}:{line}" for module, line in _list_locations(error)]
    return f"{type(error).__name__} at {' < '.join(locations[:MAX_LOCATION_COUNT]) or 'no frame'}"


def _list_locations(error: BaseException) -> list[tuple[str, int]]:
    """Return the module and line number of each traceback frame, innermost first."""
    frames = traceback.walk_tb(error.__traceback__)
    return [(str(frame.f_globals.get("__name__")), line) for frame, line in frames][::-1]


def _is_programming_error(error: Exception) -> bool:
    """Return whether this package raised `error` in a way that no file content can cause.

    TypeError, KeyError and the like are ambiguous: an invalid header value raises them too.
    """
    if not _is_own_module(_list_locations(error)[0][0]):
        return False
    if isinstance(error, AttributeError):
        owner = error.obj if isinstance(error.obj, type) else type(error.obj)
        return isinstance(error.obj, ModuleType) or _is_own_module(owner.__module__)
    return isinstance(error, NameError | ImportError | AssertionError)


def _is_own_module(module_name: str) -> bool:
    return module_name.partition(".")[0] == __package__
