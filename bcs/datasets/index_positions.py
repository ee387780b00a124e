"""The `scan`, `slice` and `spacing_mm` columns of index.csv."""

import itertools
import re
import statistics
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from bcs.datasets.labelled_slice import InvalidPosition, SlicePosition
from bcs.errors import BcsError

MIN_SPACING_MM, MAX_SPACING_MM = 0.05, 100.0
SLICE_PATTERN = re.compile(r"([+-]?\d{1,9})(?:[.,]0{1,2})?")  # pandas writes 21 as 21.0
SPACING_PATTERN = re.compile(r"(\d*[.,]?\d+(?:e[+-]?\d+)?)\s*(?:mm)?", re.IGNORECASE)


@dataclass
class PositionCells:
    """The (column, value) cells of all rows that list one image."""

    location: str  # file name and first line, for error messages
    cells: list[tuple[str, str]] = field(default_factory=list)

    def get_value(self, column: str) -> str:
        values = {
            value.lower()
            for name, value in self.cells
            if value and "_".join(re.findall(r"[a-z0-9]+", name)) == column  # "spacing (mm)" too
        }
        if len(values) > 1:
            raise BcsError(f"`{column}` has conflicting values: {', '.join(sorted(values))}.")
        return next(iter(values), "")


@dataclass(frozen=True)
class ListedPosition:
    position: SlicePosition | InvalidPosition | None = None  # for a 2-D file
    spacing_mm: float | None = None  # for a multi-slice file, which has its own order


def normalize_id(identifier: str) -> str:
    """Return a key under which IDs that differ only in case, whitespace or Unicode form match."""
    return " ".join(unicodedata.normalize("NFKC", identifier).lower().split())


def parse_spacing(text: str) -> float:
    """Parse a slice spacing in mm, with a decimal point or comma."""
    match = SPACING_PATTERN.fullmatch(text.strip())
    spacing_mm = float(match[1].replace(",", ".")) if match else 0
    if not MIN_SPACING_MM <= spacing_mm <= MAX_SPACING_MM:
        raise BcsError(
            f"The slice spacing must be {MIN_SPACING_MM:g} to {MAX_SPACING_MM:g} mm, got {text!r}."
        )
    return spacing_mm


def parse_positions(cells_by_name: Mapping[str, PositionCells]) -> dict[str, ListedPosition]:
    """Parse every row. A scan's stride is the most frequent step between its slice numbers."""
    listed = {name: _parse_position(cells) for name, cells in cells_by_name.items()}
    scans: dict[str, dict[str, SlicePosition]] = defaultdict(dict)
    for name, entry in listed.items():
        if isinstance(entry.position, SlicePosition):
            scans[entry.position.scan_id][name] = entry.position
    for positions in scans.values():
        numbers = sorted({position.number for position in positions.values()})
        steps = [after - before for before, after in itertools.pairwise(numbers)]
        stride = min(statistics.multimode(steps), default=1)
        for name, position in positions.items():
            listed[name] = replace(listed[name], position=replace(position, stride=stride))
    return listed


def _parse_position(cells: PositionCells) -> ListedPosition:
    spacing_mm = None
    try:
        if spacing := cells.get_value("spacing_mm"):
            spacing_mm = parse_spacing(spacing)
        number, patient, scan = map(cells.get_value, ("slice", "patient", "scan"))
        if not number or not (patient or scan):
            return ListedPosition(None, spacing_mm)
        if not (match := SLICE_PATTERN.fullmatch(number)):
            raise BcsError(f"`slice` must be an integer, got {number!r}.")
    except BcsError as error:
        return ListedPosition(InvalidPosition(f"{cells.location}: {error}"), spacing_mm)
    position = SlicePosition(
        repr((normalize_id(patient), normalize_id(scan))), int(match[1]), spacing_mm=spacing_mm
    )
    return ListedPosition(position, spacing_mm)
