"""docs/inputs.md agrees with the readers and with the checks of a result."""

from bcs.analysis.laterality import NoSidesCause
from bcs.scan import hounsfield
from bcs.scan.formats import MASK_FORMAT_NAMES, SCAN_FORMAT_NAMES
from tests.support.paths import REPOSITORY_ROOT


def read_section(heading):
    manual = (REPOSITORY_ROOT / "docs" / "inputs.md").read_text("utf-8")
    return manual.split(f"\n## {heading}\n")[1].split("\n## ")[0]


def test_every_format_is_listed():
    for heading, names in (("Formats", SCAN_FORMAT_NAMES), ("Masks", MASK_FORMAT_NAMES)):
        assert [name for name in names if name not in read_section(heading)] == []


def test_every_no_sides_cause_has_a_row():
    lines = read_section("Results with no sides").splitlines()
    rows = [line for line in lines if line.startswith("|")][2:]
    assert len(rows) == len(NoSidesCause)


def test_no_measurement_causes_state_their_ranges():
    section = read_section("Results with no measurements").replace("−", "-")
    ranges = hounsfield.AIR_RANGE_HU, hounsfield.SOFT_TISSUE_RANGE_HU, hounsfield.MUSCLE_RANGE_HU
    assert all(f"{low} to {high}" in section for low, high in ranges)
    assert "body masked out" in section
