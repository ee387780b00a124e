"""ZIP, tar and gzip input cases."""

import gzip
import tarfile
import zipfile

from tests.support.file_writers import write_gzip, write_itk_image, write_tar
from tests.support.input_cases.checks import (
    assert_matches_phantom,
    expect_error,
)
from tests.support.input_cases.registry import register_case
from tests.support.phantoms import (
    create_dicom_series,
    create_dicom_slice,
    create_enhanced_dicom,
    write_dicom,
    write_dicom_series,
    zip_directory,
)


@register_case("tar", "tar.gz", "zip.gz", "gzipped-members", "dcm.gz", "nrrd.gz", "detached.tar.gz")
def create_archive(directory, kind):
    source, path = directory / "s", directory / f"x.{kind}"
    if kind == "dcm.gz":
        plain_path = write_dicom(create_enhanced_dicom(), directory / "plain")
        return write_gzip(plain_path, path), assert_matches_phantom
    if kind == "nrrd.gz":
        return write_gzip(write_itk_image(directory / "plain.nrrd"), path), assert_matches_phantom
    if kind == "detached.tar.gz":
        write_itk_image(source / "x.nhdr", compress=True)
    else:
        write_dicom_series(create_dicom_series(), source)
    if kind == "gzipped-members":
        for member in source.iterdir():
            write_gzip(member, member)
        return zip_directory(source, directory / "x.zip"), assert_matches_phantom
    write_archive = zip_directory if kind == "zip.gz" else write_tar
    write_archive(source, path)
    return write_gzip(path, path) if kind.endswith(".gz") else path, assert_matches_phantom


@register_case("encrypted", "limit")
def create_invalid_zip(directory, kind):
    with zipfile.ZipFile(directory / "x.zip", "w") as archive:
        archive.writestr("a.dcm", b"x")
        # Edit only the central directory: the check must not read any member.
        archive.filelist[0].flag_bits |= kind == "encrypted"
        archive.filelist[0].file_size = 3 * 2**30 if kind == "limit" else 1
    return expect_error(directory / "x.zip", kind)


@register_case("limit", "damaged")
def create_invalid_tar(directory, kind):
    member = tarfile.TarInfo("a.dcm")
    member.size = 3 * 2**30 if kind == "limit" else 0  # with no end-of-archive marker
    (directory / "x.tgz").write_bytes(gzip.compress(member.tobuf()))
    return expect_error(directory / "x.tgz", kind)


@register_case("Deflate64", "RAR", "7z", "xz")
def create_unsupported_archive(directory, name):
    path = directory / "x.bin"
    if name == "Deflate64":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("a.dcm", b"x")
            archive.filelist[0].compress_type = 9
    else:
        magic = {"RAR": b"Rar!\x1a\x07\x01\0", "7z": b"7z\xbc\xaf\x27\x1c", "xz": b"\xfd7zXZ\0"}
        path.write_bytes(magic[name] + bytes(64))
    return expect_error(path, name, "unpack it")


@register_case()
def create_nested_zip(directory):
    write_dicom(create_dicom_slice(), directory / "inner" / "x.dcm")
    (directory / "outer").mkdir()
    zip_directory(directory / "inner", directory / "outer" / "inner.zip")
    return expect_error(zip_directory(directory / "outer", directory / "x.zip"), "inside a ZIP")
