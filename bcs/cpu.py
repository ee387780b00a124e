"""The number of CPU cores that parallel work may use."""

import os

import psutil


def get_usable_core_count(max_count: int = 8) -> int:
    """Return the physical core count, limited by the process's CPU affinity and `max_count`."""
    physical_count = psutil.cpu_count(logical=False) or 1
    allowed_count = os.process_cpu_count() or 1
    return min(physical_count, allowed_count, max_count)
