import pytest

from bcs.paths import sanitize_file_name


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("../a:b", "_a_b"),
        ("..", "scan"),
        ("NUL.txt", "_NUL.txt"),
        ("Summary.csv", "_Summary.csv"),
        ("胸" * 100, "胸" * 66),
    ],
)
def test_file_name_is_valid_on_every_operating_system(name, expected):
    assert sanitize_file_name(name) == expected
