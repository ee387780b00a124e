import pkgutil
import subprocess
import sys

import pytest

from benchmarks.__main__ import SECTIONS
from tests.support.paths import REPOSITORY_ROOT

pytestmark = pytest.mark.slow


def test_every_section_is_importable():
    assert all(callable(pkgutil.resolve_name(target)) for target in SECTIONS.values())


def test_gpu_section_imports_no_browser_or_file_format_library():
    code = "import sys, benchmarks.__main__, benchmarks.gpu; print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=REPOSITORY_ROOT, text=True)
    unexpected = {"imagecodecs", "nibabel", "playwright", "pydicom", "pytest", "streamlit"}
    assert unexpected.isdisjoint(output.split())
