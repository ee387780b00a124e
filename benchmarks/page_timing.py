"""Timing actions in the browser, from the input event until the panels are drawn."""

import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Page

from benchmarks.browser import upload_scan, wait_for_scan, wait_until_idle

PHANTOM_NAME = "Synthetic phantom"
# Calls `action` every `intervalMs`, and times each call until a drawn frame satisfies `condition`.
TIME_ACTION_SCRIPT = """async (viewer, [action, condition, repeatCount, intervalMs]) => {
    const [performAction, isDone] = [eval(action), eval(condition)];
    const durations = [];
    for (let iteration = 0; iteration < repeatCount; iteration++) {
        const [startTime, previous] = [performance.now(), { ...viewer.dataset }];
        await new Promise((resolve) => {
            const checkFrame = () => {
                if (!isDone(viewer, previous)) return;
                viewer.removeEventListener("drawn", checkFrame);
                setTimeout(resolve);
            };
            viewer.addEventListener("drawn", checkFrame);
            performAction(viewer, iteration);
        });
        durations.push(performance.now() - startTime);
        await new Promise((resolve) => setTimeout(resolve, intervalMs - durations.at(-1)));
    }
    return durations;
}"""
ANY_FRAME = "() => true"
SLICE_CHANGED = "(viewer, previous) => viewer.dataset.slice !== previous.slice"
RESULT_CHANGED = "(viewer, previous) => viewer.dataset.revision !== previous.revision"


def time_action(
    page: Page, action: str, condition: str, repeat_count: int, interval_ms: int
) -> str:
    """`action` and `condition` are JavaScript functions; see TIME_ACTION_SCRIPT."""
    wait_until_idle(page)
    arguments = [action, condition, repeat_count, interval_ms]
    return format_percentiles(page.locator(".viewer").evaluate(TIME_ACTION_SCRIPT, arguments))


def time_upload(page: Page, path: Path, *, finished: bool = True) -> str:
    start_time = time.perf_counter()
    upload_scan(page, path)
    wait_for_scan(page, path.name, finished)
    return format_elapsed(start_time)


def time_remaining_slices(page: Page, path: Path) -> str:
    start_time = time.perf_counter()
    wait_for_scan(page, path.name)
    return format_elapsed(start_time)


def format_elapsed(start_time: float) -> str:
    return f"{1000 * (time.perf_counter() - start_time):.0f} ms"


def format_percentiles(durations_ms: list[float]) -> str:
    median, tail = np.percentile(durations_ms, [50, 95])
    return f"median {median:.0f} ms, 95th percentile {tail:.0f} ms"
