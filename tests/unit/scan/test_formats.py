"""The format lists that the uploaders show."""

from bcs.scan.formats import join_format_names


def test_format_names_are_joined_for_a_label():
    assert join_format_names(("PNG", "NIfTI", "NRRD")) == "PNG, NIfTI or NRRD"
