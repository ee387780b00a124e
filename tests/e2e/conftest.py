import http.server
import threading
from functools import partial
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import find_chromium, launch_chromium, open_page, run_app, wait_for_scan
from tests.support.paths import REAL_DATA_DIRECTORY
from tests.support.phantoms import PATIENT_IDENTIFIERS

expect.set_options(timeout=40_000)


@pytest.hookimpl(tryfirst=True)  # before `-m` deselects by marker
def pytest_collection_modifyitems(items):
    for item in items:  # all collected tests, not only this directory's
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.browser)


class MirrorHandler(http.server.SimpleHTTPRequestHandler):
    """A mock of the download hosts. `server.state` is "up", "offline" or "tampered"."""

    def translate_path(self, path):
        if self.server.state == "tampered":
            return str(REAL_DATA_DIRECTORY / "README.md")
        return super().translate_path(path if path.startswith("/medseg") else f"/dicom{path}")

    def handle(self):
        if self.server.state != "offline":
            super().handle()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="package")
def mirror():
    handler = partial(MirrorHandler, directory=REAL_DATA_DIRECTORY)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    server.state = "up"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()


@pytest.fixture(scope="package")
def browser():
    if find_chromium() is None:
        pytest.skip("Chromium is not on the PATH, and BCS_CHROMIUM does not name it")
    with launch_chromium() as chromium:
        yield chromium


@pytest.fixture(scope="package")
def app(browser, mirror, tmp_path_factory):
    """A shared server. Its log must contain no traceback and no patient identifier."""
    mirror_url = f"http://127.0.0.1:{mirror.server_port}"
    with run_app(tmp_path_factory.mktemp("app"), BCS_MIRROR=mirror_url) as process:
        yield process
        for settings_path in process.data_directory.glob("runs/*/run.json"):
            settings_path.with_name("stop").touch()
    log = process.log_path.read_bytes()
    assert not any(text in log for text in (b"Traceback", *PATIENT_IDENTIFIERS)), log.decode()


@pytest.fixture
def page(browser, app):
    """A new session on Inspect. A script error or a request to another host fails the test."""
    page, errors = open_page(browser, "about:blank"), []
    page.on("pageerror", errors.append)
    page.on("request", lambda request: app.url in request.url or errors.append(request.url))
    page.goto(app.url)
    wait_for_scan(page, "Synthetic phantom")
    yield page
    page.close()
    assert not errors
