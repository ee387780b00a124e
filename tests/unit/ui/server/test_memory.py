"""The memory budget's size and its environment variable."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

import bcs
from bcs.ui.server import memory
from bcs.ui.server.memory import get_budget_bytes
from tests.support.paths import REPOSITORY_ROOT

MB = 10**6


@pytest.mark.parametrize(
    "cgroup, limits, expected_gb",
    [
        ("0::/", {"memory.max": 4000 * MB}, 3.2),
        ("0::/", {"memory.max": 1000 * MB}, 0.6),
        ("0::/", {"memory.max": "max"}, 12.8),
        ("0::/pod/app", {"pod/memory.max": 5000 * MB, "pod/app/memory.max": "max"}, 4),
        ("5:cpu:/\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 4000 * MB}, 3.2),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, 12.8),
        (None, {}, 12.8),
    ],
)
def test_the_budget_follows_the_cgroup_limit(cgroup, limits, expected_gb, tmp_path, monkeypatch):
    monkeypatch.delenv("BCS_MEMORY_GB", raising=False)
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: SimpleNamespace(total=16000 * MB))
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, content in (files | ({"proc/self/cgroup": cgroup} if cgroup else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert get_budget_bytes(tmp_path) == pytest.approx(expected_gb * 1e9)


@pytest.mark.parametrize("value", ["8GB", "0", "-1", "nan", "inf", "1,5"])
def test_an_invalid_budget_is_named(value, monkeypatch):
    monkeypatch.setenv("BCS_MEMORY_GB", value)
    with pytest.raises(bcs.BcsError, match=f"BCS_MEMORY_GB .* got '{value}'"):
        get_budget_bytes()


@pytest.mark.slow
def test_an_invalid_budget_stops_the_app_at_start_up():
    process = subprocess.run(
        [sys.executable, "-m", "bcs", "app", "--server.headless=true"],
        cwd=REPOSITORY_ROOT,
        env=os.environ | {"BCS_MEMORY_GB": "8GB"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert process.returncode == 1 and "Traceback" not in process.stderr
    assert "BCS_MEMORY_GB must be a positive number" in process.stderr
