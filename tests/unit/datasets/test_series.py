"""Grouping a data set's slices into series."""

import numpy as np
import pytest

from bcs import BcsError
from bcs.datasets.series import group_into_series
from tests.support.datasets import read_dataset, write_indexed_dataset
from tests.support.phantoms import SLICE_SPACING_MM, create_nifti, get_phantom, write_nifti


def get_steps_by_series(slices, **spacing_by_source):
    """Map the concatenated slice names of each series to its steps in mm."""
    steps = {}
    for series in group_into_series(slices, spacing_by_source):
        geometry = series.load_scan()[0].geometry
        names = "".join(labelled.name for labelled in series.slices)
        steps[names] = [] if geometry is None else (-np.diff(geometry.depths)).round(3).tolist()
    return steps


def test_gaps_sizes_and_scans_start_new_series(tmp_path):
    numbers = dict(zip("cbadefg", (8, 10, 12, 16, 18, 20, 22), strict=True))
    rows = [f"{name},p,first,{number}," for name, number in numbers.items()]
    rows += ['h,p,second,5.0,"2,5"', "i,p,second,10,2.5e+00", "j,p,second,,2.5", "k,q,first,14,"]
    header = "Name,Patient,Scan,Slice,Spacing (mm)"
    slices = write_indexed_dataset(tmp_path, rows, header, size_by_name={"f": 40, "g": 40})
    expected = {"cba": [3, 3], "de": [3], "fg": [3], "hi": [2.5], "j": [], "k": []}
    assert get_steps_by_series(slices, all=3) == expected
    assert get_steps_by_series(slices) == {"hi": [2.5], **{name: [] for name in "abcdefgjk"}}


def test_stride_comes_from_the_whole_index_not_from_a_subset(tmp_path):
    rows = [f"{name},p,s,{number},2" for number, name in enumerate("abcde")]
    slices = write_indexed_dataset(tmp_path, rows)
    assert get_steps_by_series(slices[::2]) == {"a": [], "c": [], "e": []}


def test_volume_geometry_overrides_source_spacing(tmp_path):
    write_nifti(create_nifti(get_phantom().scan.pixels[7:11]), tmp_path / "a.nii")
    mask = get_phantom().infection[7:11].astype(np.uint8)
    write_nifti(create_nifti(mask), tmp_path / "a_mask.nii")
    steps = get_steps_by_series(read_dataset(tmp_path).slices, all=1)
    assert list(steps.values()) == [[SLICE_SPACING_MM] * 3]


@pytest.mark.parametrize(
    "row, message",
    [
        ("b,p,s,upper,2", "line 3: `slice` must be an integer, got 'upper'"),
        ("b,p,s,2,-1", "line 3: The slice spacing must be"),
        ("b,p,s,1,2", "a and b are both slice 1"),
        ("a,p,s,2,2", "line 2: `slice` has conflicting values: 1, 2"),
    ],
)
def test_invalid_position_fails_series_evaluation_only(row, message, tmp_path):
    slices = write_indexed_dataset(tmp_path, ["a,p,s,1,2", row])
    with pytest.raises(BcsError, match=message):
        group_into_series(slices, {})
