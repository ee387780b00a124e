"""Requests to Reports from other pages."""

from pathlib import Path

from bcs.ui.data_state import get_data_state


def request_run_report(run_directory: Path) -> None:
    """Make Reports show this run on its own data, the next time that the page runs."""
    get_data_state().requested_run_directory = run_directory


def pop_requested_run() -> Path | None:
    state = get_data_state()
    run_directory, state.requested_run_directory = state.requested_run_directory, None
    return run_directory
