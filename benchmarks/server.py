"""The server's memory and latency under large, repeated and concurrent uploads."""

import time

import psutil

from benchmarks.browser import (
    AppProcess,
    launch_chromium,
    open_page,
    run_app,
    upload_scan,
    wait_for_scan,
    wait_until_idle,
)
from benchmarks.common import ResultRows, Workspace
from benchmarks.inputs import write_nifti_volume, write_series_zip
from benchmarks.page_timing import PHANTOM_NAME, time_remaining_slices, time_upload

SESSION_TIMEOUT_MINUTES = "0.02"  # short, so that closed sessions expire during the benchmark


def measure_large_uploads(workspace: Workspace) -> ResultRows:
    for path in (
        write_nifti_volume(workspace, 300),
        write_series_zip(workspace, 960),
        write_series_zip(workspace, 2000),
    ):
        with launch_chromium() as browser, run_app(workspace.scratch_directory / "home") as app:
            page = open_page(browser, app.url)
            wait_for_scan(page, PHANTOM_NAME)
            first_panels = time_upload(page, path, finished=False)
            remaining = time_remaining_slices(page, path)
            yield (
                f"{path.name}, {path.stat().st_size / 1e6:.0f} MB",
                f"first panels {first_panels}, the rest {remaining}, server {_format_memory(app)}",
            )


def measure_repeated_uploads(workspace: Workspace) -> ResultRows:
    """Upload thirty scans in one tab, alternating a 62-slice series with single slices."""
    series_path, slice_paths = write_series_zip(workspace, 62), workspace.list_single_slices()
    data_directory = workspace.scratch_directory / "home"
    with (
        launch_chromium() as browser,
        run_app(data_directory, BCS_SESSION_MINUTES=SESSION_TIMEOUT_MINUTES) as app,
    ):
        page = open_page(browser, app.url)
        page.set_default_timeout(300_000)
        wait_for_scan(page, PHANTOM_NAME)
        yield "the server's memory at the start", _format_memory(app)
        for count in range(1, 31):
            path = slice_paths[count // 2 % len(slice_paths)] if count % 2 else series_path
            wait_until_idle(page)
            upload_scan(page, path)
            wait_for_scan(page, path.name)
            if count % 10 == 0:
                yield f"after {count} uploads", _format_memory(app)
        page.close()
        time.sleep(15)
        yield "after the session has expired", _format_memory(app)


def measure_concurrent_sessions(workspace: Workspace) -> ResultRows:
    series_path, slice_paths = write_series_zip(workspace, 960), workspace.list_single_slices()
    data_directory = workspace.scratch_directory / "home"
    with (
        launch_chromium() as browser,
        run_app(data_directory, BCS_SESSION_MINUTES=SESSION_TIMEOUT_MINUTES) as app,
    ):
        series_page, slice_page = open_page(browser, app.url), open_page(browser, app.url)
        wait_for_scan(slice_page, PHANTOM_NAME)
        upload_scan(slice_page, slice_paths[0])
        wait_for_scan(slice_page, slice_paths[0].name)
        yield "the server's memory before", _format_memory(app)
        upload_scan(series_page, series_path)
        wait_for_scan(series_page, series_path.name, finished=False)
        for path in slice_paths[1:]:
            yield "one slice, while another session segments 960", time_upload(slice_page, path)
        wait_for_scan(series_page, series_path.name)
        yield "the server's memory with both", _format_memory(app)
        series_page.close()
        slice_page.close()
        time.sleep(12)
        yield "after both sessions have expired", _format_memory(app)


def _format_memory(app: AppProcess) -> str:
    return f"{psutil.Process(app.pid).memory_info().rss / 1e6:.0f} MB"
