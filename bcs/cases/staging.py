"""A command's private directory for files that are not yet committed."""

import logging
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

logger = logging.getLogger(__name__)

LOCK_NAME = ".lock"
STAGING_PATTERN = f".{'[0-9a-f]' * 16}.partial"


@contextmanager
def create_staging_directory(parent: Path) -> Iterator[Path]:
    """Yield a new, locked directory in `parent`, and remove those of killed commands.

    Enter with the lock of `parent` held, or another command could remove it before it is locked.
    """
    _remove_abandoned_directories(parent)
    directory = parent / f".{secrets.token_hex(8)}.partial"
    try:
        directory.mkdir()
        with FileLock(directory / LOCK_NAME):
            yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def _remove_abandoned_directories(parent: Path) -> None:
    """A running command holds the lock in its staging directory; a killed one does not."""
    for directory in parent.glob(f"{STAGING_PATTERN}/"):
        with suppress(Timeout, OSError):
            with FileLock(directory / LOCK_NAME, timeout=0):
                pass
            shutil.rmtree(directory)
            logger.info("Removed the abandoned staging directory %s", directory.name)
