"""How `bcs evaluate` and Reports read a data set: its labels, its splits and the default split."""

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from bcs.datasets.data_source import DataSource
from bcs.datasets.dataset import Dataset, read_manifest
from bcs.datasets.manifest import ALL_SPLITS, SPLITS
from bcs.datasets.splits import create_manifest


def get_evaluation_source(path: Path, training_sources: Iterable[DataSource]) -> DataSource:
    """Return the first of `training_sources` at `path`, else a source that draws no splits."""
    for source in training_sources:
        if Path(source.path).resolve() == path.resolve():
            # All models are scored against the same lung reference, whatever they trained on.
            return replace(source, add_lesions_to_lung_masks=True)
    return DataSource(str(path.resolve()), drawn_splits={})


def open_split(source: DataSource, split: str | None) -> tuple[Dataset, str]:
    """Read `split`, and return its name too. None is "test", or all if there are no splits."""
    manifest = create_manifest(source)
    if split is None:
        split = "test" if manifest.splits else ALL_SPLITS
    elif split != ALL_SPLITS and split not in manifest.splits and not source.drawn_splits:
        # The user named a split that only a draw provides; draw it as training would.
        manifest = create_manifest(replace(source, drawn_splits=None))
    return read_manifest(manifest, SPLITS if split == ALL_SPLITS else (split,)), split
