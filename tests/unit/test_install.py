"""The pins, the version and run.py's steps. CI itself runs the real installation."""

import importlib.util
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.cli import run_cli
from tests.support.paths import REPOSITORY_ROOT

PYPROJECT = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text("utf-8"))
PROJECT = PYPROJECT["project"]


def test_every_dependency_is_pinned_without_a_registry_address():
    text = (REPOSITORY_ROOT / "constraints.txt").read_text("utf-8")
    pins = [Requirement(line) for line in text.splitlines() if not line.startswith("#")]
    versions = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}
    assert "://" not in text and "pyjpegls" not in versions
    groups = [PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()]
    for group in [*groups, *PYPROJECT["dependency-groups"].values()]:
        for requirement in map(Requirement, group):
            version = versions.get(canonicalize_name(requirement.name))
            assert version and version in requirement.specifier, "run `python run.py lock`"


def test_cli_and_citation_report_the_project_version():
    result = run_cli("--version")
    assert (result.exit_code, result.output) == (0, f"bcs {PROJECT['version']}\n")
    citation = (REPOSITORY_ROOT / "CITATION.cff").read_text("utf-8")
    assert f"\nversion: {PROJECT['version']}\n" in citation


@pytest.fixture
def launcher(tmp_path, monkeypatch):
    """run.py, with uv replaced by a mock that fails when given `launcher.failing_argument`."""
    spec = importlib.util.spec_from_file_location("launcher", REPOSITORY_ROOT / "run.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.ENVIRONMENT, module.calls, module.failing_argument = tmp_path, [], None
    module.install_uv, module.is_environment_usable = lambda: None, lambda: True

    def run_uv(*arguments, **variables):
        module.calls.append(arguments)
        return int(module.failing_argument in arguments)

    module.run_uv = run_uv
    monkeypatch.delenv("BCS_TORCH_BACKEND", raising=False)
    return module


def test_pytorch_falls_back_to_pypi_after_one_attempt_at_its_index(launcher):
    launcher.failing_argument = "--torch-backend"
    for _ in range(2):  # the second call finds the installation complete
        launcher.install_project("app", ".")
    assert ["--torch-backend" in call for call in launcher.calls] == [True, False]


def test_failed_installation_is_retried(launcher, monkeypatch):
    monkeypatch.setenv("BCS_TORCH_BACKEND", "pypi")
    launcher.failing_argument = "."
    for _ in range(2):
        with pytest.raises(SystemExit, match="installation failed"):
            launcher.install_project("app", ".")
    assert [call[-1] for call in launcher.calls] == [".", "."]
