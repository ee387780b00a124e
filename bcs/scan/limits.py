"""Size limits, checked against headers before anything is decoded or unpacked."""

from bcs.errors import BcsError

MAX_SLICE_COUNT = 2500
MIN_SIDE_PIXELS, MAX_SIDE_PIXELS = 32, 4096
MAX_VOXEL_COUNT = 2**30
MAX_UNPACKED_BYTES = 2**31
MAX_INFLATED_BYTES = 2**26  # of one deflated DICOM file
MAX_FILE_COUNT = 20_000


def check_shape(name: str, slice_count: int, row_count: int, column_count: int) -> None:
    """Raise `BcsError` if a scan of this shape exceeds a limit."""
    if slice_count > MAX_SLICE_COUNT:
        raise BcsError(
            f"{name} has {slice_count:,} slices and the limit is {MAX_SLICE_COUNT:,}; "
            "export a thicker or shorter series."
        )
    if not all(MIN_SIDE_PIXELS <= side <= MAX_SIDE_PIXELS for side in (row_count, column_count)):
        raise BcsError(
            f"{name} is {column_count} × {row_count} pixels and the limit is {MIN_SIDE_PIXELS} to "
            f"{MAX_SIDE_PIXELS} a side; export axial CT slices at their own size."
        )
    check_voxel_count(name, slice_count * row_count * column_count)


def check_voxel_count(name: str, voxel_count: int) -> None:
    if voxel_count > MAX_VOXEL_COUNT:
        raise BcsError(
            f"{name} holds {voxel_count:,} voxels and the limit is {MAX_VOXEL_COUNT:,}; "
            "export a thicker or shorter series."
        )


def check_file_count(name: str, file_count: int, max_file_count: int = MAX_FILE_COUNT) -> None:
    if file_count > max_file_count:
        raise BcsError(
            f"{name} holds over {max_file_count:,} files; choose only the ones you need."
        )
