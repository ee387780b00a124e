"""Running the `bcs` command in the test process."""

from typer.testing import CliRunner

from bcs.cli import app


def run_cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
