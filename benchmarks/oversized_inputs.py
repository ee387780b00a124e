"""Small files whose headers declare gigabytes of data, one for each input limit."""

import gzip
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from PIL import Image
from pydicom import uid

from benchmarks.phantom_files import create_dicom_slice, create_nifti, write_dicom, zip_directory

DECLARED_BYTES = 3 * 2**30
DICOM_PREFIX_BYTES = 132  # the preamble and "DICM"


def create_oversized_inputs(directory: Path) -> Iterator[tuple[Path, str]]:
    """Yield each input, in a directory named after its case, and a substring of its error."""
    for case_name, (write_input, expected_text) in CASES.items():
        (directory / case_name).mkdir()
        yield write_input(directory / case_name), expected_text


def _write_large_zip(directory: Path) -> Path:
    path = directory / "x.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.dcm", b"x")
        archive.filelist[0].file_size = DECLARED_BYTES  # in the central directory only
    return path


def _write_large_tar(directory: Path) -> Path:
    path, member = directory / "x.tgz", tarfile.TarInfo("a.dcm")
    member.size = DECLARED_BYTES
    path.write_bytes(gzip.compress(member.tobuf()))
    return path


def _write_nested_zip(directory: Path) -> Path:
    write_dicom(create_dicom_slice(), directory / "inner" / "x.dcm")
    (directory / "outer").mkdir()
    zip_directory(directory / "inner", directory / "outer" / "inner.zip")
    return zip_directory(directory / "outer", directory / "x.zip")


def _write_many_frames(directory: Path) -> Path:
    return write_dicom(create_dicom_slice(NumberOfFrames=9000), directory / "x.dcm")


def _write_large_frame(directory: Path) -> Path:
    return write_dicom(create_dicom_slice(Rows=30000, Columns=30000), directory / "x.dcm")


def _write_large_nifti(directory: Path) -> Path:
    path, header = directory / "x.nii", create_nifti().header
    header.set_data_shape((512, 512, 9000))
    path.write_bytes(header.binaryblock + bytes(64))
    return path


def _write_large_png(directory: Path) -> Path:
    path = directory / "x.png"
    Image.new("1", (20000, 20000)).save(path)
    return path


def _write_deflated_zeros(directory: Path) -> Path:
    dataset = create_dicom_slice()
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    path = write_dicom(dataset, directory / "x.dcm")
    syntax = uid.DeflatedExplicitVRLittleEndian.encode()  # the last element of the file meta
    compressor = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    block = compressor.compress(bytes(2**22)) + compressor.flush(zlib.Z_FULL_FLUSH)
    file_meta = path.read_bytes().partition(syntax)[0] + syntax
    path.write_bytes(file_meta + block * 2000 + compressor.flush())
    return path


def _write_long_element(directory: Path) -> Path:
    path = write_dicom(create_dicom_slice(), directory / "x.dcm")
    element_header = b"\x02\x00\x01\x00OB\x00\x00" + (2**32 - 16).to_bytes(4, "little")
    path.write_bytes(path.read_bytes()[:DICOM_PREFIX_BYTES] + element_header + bytes(200))
    return path


CASES: dict[str, tuple[Callable[[Path], Path], str]] = {
    "large_zip": (_write_large_zip, "limit"),
    "large_tar": (_write_large_tar, "limit"),
    "nested_zip": (_write_nested_zip, "inside a ZIP"),
    "many_frames": (_write_many_frames, "limit"),
    "large_frame": (_write_large_frame, "limit"),
    "large_nifti": (_write_large_nifti, "limit"),
    "large_png": (_write_large_png, "limit"),
    "deflated_zeros": (_write_deflated_zeros, "limit"),
    "long_element": (_write_long_element, "damaged"),
}
