"""The options that describe a data set, shared by `bcs train` and `bcs evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from bcs.datasets.data_source import DataSource


DatasetPath = Annotated[Path, Argument(metavar="DATASET", help="A directory or ZIP with masks.")]
SplitColumn = Annotated[
    str | None, Option(help="The column of index.csv that holds the splits, if not `split`.")
]
InfectionLabels = Annotated[
    list[int] | None,
    Option("--infection-label", min=1, help="A class that is opacity; repeatable."),
]
LungLabels = Annotated[
    list[int] | None, Option("--lung-label", min=1, help="A class that is lung; repeatable.")
]
SkipProblems = Annotated[bool, Option("--skip-problems", help="Skip files with problems.")]
AllowSharedPatients = Annotated[
    bool, Option("--allow-shared-patients", help="Accept a patient in several splits.")
]
OnePatientPerFile = Annotated[
    bool,
    Option("--one-patient-per-file", help="Count a 2-D file that names no patient as one patient."),
]


def apply_dataset_options(
    source: DataSource,
    split_column: str | None,
    infection_labels: list[int] | None,
    lung_labels: list[int] | None,
    **flags: bool,
) -> DataSource:
    """Return `source` with the options that the user gave. `flags` are its boolean fields."""
    from msgspec.structs import replace

    changes: dict[str, object] = {name: True for name, is_set in flags.items() if is_set}
    if infection_labels:
        changes["infection_labels"] = tuple(infection_labels)
    if lung_labels:
        changes["lung_labels"] = tuple(lung_labels)
    if split_column and split_column.lower() != source.split_column:
        # A run's choices on its splits apply to its own column only.
        changes["split_column"] = split_column.lower()
        changes["drawn_splits"] = None if source.drawn_splits is None else {}
        changes.setdefault("allow_shared_patients", False)
    return replace(source, **changes)
