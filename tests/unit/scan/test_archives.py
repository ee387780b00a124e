"""Expanding tar and gzip files."""

import gzip

import pytest

import bcs
from bcs.scan import archives
from tests.support.file_writers import write_gzip, write_tar
from tests.support.phantoms import (
    create_dicom_series,
    create_dicom_slice,
    write_dicom,
    write_dicom_series,
)
from tests.support.scans import list_slice_counts


def test_symlink_in_a_tar_is_not_followed(tmp_path):
    write_dicom(create_dicom_slice(), tmp_path / "input" / "x.dcm")
    (tmp_path / "input" / "link.dcm").symlink_to(
        write_dicom(create_dicom_slice(3), tmp_path / "outside.dcm")
    )
    assert list_slice_counts(write_tar(tmp_path / "input", tmp_path / "x.tar")) == [1]


def test_size_limit_counts_gzip_contents(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 2**20)
    members = write_dicom_series(create_dicom_series(), tmp_path / "members")
    for member in members.iterdir():
        write_gzip(member, member)
    (tmp_path / "x.gz").write_bytes(gzip.compress(bytes(2**21)))
    for path in (tmp_path / "x.gz", write_tar(members, tmp_path / "x.tar")):
        with pytest.raises(bcs.BcsError, match="more than the limit"):
            bcs.find_scans(path)
