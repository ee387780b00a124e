"""The devices that a user can request."""

import ctypes
import re
import sys
from functools import cache

from bcs.errors import BcsError

DEVICE_CHOICES = "auto, cpu, cuda, cuda:N or torch-cpu"
_DEVICE_PATTERN = re.compile(r"auto|cpu|torch-cpu|cuda(:[0-9]{1,2})?")


def validate_device(device: str) -> None:
    if not _DEVICE_PATTERN.fullmatch(str(device)):
        raise BcsError(f"`device` must be {DEVICE_CHOICES}, got {device!r}.")


@cache
def has_nvidia_gpu() -> bool:
    """Query the driver, since importing torch takes seconds."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return not failed and count.value > 0
