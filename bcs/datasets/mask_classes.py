"""Decide whether the masks of a data set hold one class or several."""

import io
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image

from bcs.datasets.data_source import DataSource
from bcs.errors import BcsError
from bcs.scan.files import File
from bcs.scan.labels import find_lung_like_class, list_classes
from bcs.scan.readers import FileKind, get_file_kind

BINARY_VALUES = (1, 255, 65535)  # the foreground of a binary mask, by bit depth
Encoding = Literal["intensity", "palette", "color"]


class MixedClassesError(BcsError):
    """The masks have several classes, and the user has not chosen which are opacity."""

    def __init__(self, classes: list[int], hint: str) -> None:
        self.classes, self.hint = classes, hint
        super().__init__(
            f"The masks have the classes {', '.join(map(str, classes))}; choose which are opacity "
            f"(--infection-label) and which are lung (--lung-label). {hint}"
        )


@dataclass(frozen=True)
class MaskClasses:
    """The non-zero values of one mask file."""

    file_name: str
    values: list[int]
    encoding: Encoding = "intensity"
    is_binary: bool = False  # one value, which means foreground rather than a class number
    lung_like_value: int | None = None

    @classmethod
    def from_labels(
        cls, file: File, labels: np.ndarray, get_image: Callable[[int], np.ndarray]
    ) -> MaskClasses:
        values = list_classes(labels)
        if len(values) != 1:
            return cls(file.name, values, lung_like_value=find_lung_like_class(labels, get_image))
        encoding: Encoding = "intensity"
        is_binary = values[0] in BINARY_VALUES
        if get_file_kind(file) is FileKind.IMAGE:
            with Image.open(io.BytesIO(file.read())) as image:
                if image.mode == "P":
                    color = (image.getpalette() or [])[3 * values[0] :][:3]
                    encoding, is_binary = "palette", is_binary or color == [255] * 3
                elif image.mode in ("RGB", "RGBA") and _has_color(image):
                    encoding, is_binary = "color", False  # pure blue has the value 255
        return cls(file.name, values, encoding, is_binary)


def check_classes(masks: Sequence[MaskClasses], source: DataSource) -> list[str]:
    """Return notes on the classes; raise `MixedClassesError` if `source` lacks a choice."""
    values = sorted({value for mask in masks for value in mask.values})
    if source.infection_labels:
        selected = {*source.infection_labels, *source.lung_labels}
        ignored = ", ".join(str(value) for value in values if value not in selected)
        return [f"Mask values treated as background: {ignored}."] if ignored else []
    if mask := next((mask for mask in masks if mask.lung_like_value), None):
        hint = f"In {mask.file_name}, class {mask.lung_like_value} looks like lung."
        raise MixedClassesError(values, hint)
    if not _has_several_classes(masks):
        return []
    if not source.merge_classes:
        raise MixedClassesError(values, "A class may be pleural effusion or lung.")
    return [f"The masks have {len(values)} classes, and all count as opacity."]


def _has_several_classes(masks: Sequence[MaskClasses]) -> bool:
    """Values are comparable within one encoding only: palette index 2 may equal intensity 255."""
    classes_by_encoding: dict[Encoding, set[int]] = defaultdict(set)
    for mask in masks:
        classes_by_encoding[mask.encoding].update([1] if mask.is_binary else mask.values)
    return any(len(classes) > 1 for classes in classes_by_encoding.values())


def _has_color(image: Image.Image) -> bool:
    return bool(np.ptp(np.asarray(image.convert("RGB")), axis=-1).any())
