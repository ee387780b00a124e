"""The record of a file that belongs to no scan."""

from dataclasses import dataclass
from enum import Enum, auto

from bcs.errors import BcsError


class SkipReason(Enum):
    FAILED_SCAN = auto()  # a whole scan that could not be read; the command fails
    UNUSABLE = auto()  # a damaged slice, a duplicate, another modality or plane
    UNRELATED = auto()  # a README, a system file, a DICOMDIR


@dataclass(frozen=True)
class SkippedFile:
    name: str  # the path within the input; decides which scans' exports may list `message`
    message: str
    reason: SkipReason = SkipReason.UNUSABLE


class UnrelatedFileError(BcsError):
    """The file contains no image, so any other file's error takes precedence."""
