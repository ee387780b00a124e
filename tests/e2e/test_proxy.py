"""An app that listens on all interfaces: directly, and behind a real nginx on loopback."""

import os
import re
import sys
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from bcs.ui.server.routes import ROUTES
from tests.support.browser import (
    download_file,
    run_app,
    upload_scan,
    wait_for_scan,
)
from tests.support.nginx import BARE_PROXY, run_nginx
from tests.support.paths import REPOSITORY_ROOT
from tests.support.phantoms import (
    create_dicom_series,
    write_dicom_series,
    zip_directory,
)

pytestmark = pytest.mark.slow

PUBLIC_HOST = "teaching.localhost"  # Chromium resolves it to loopback without DNS
# Replaces Streamlit's address look-ups before it starts, so that none can make a connection.
MOCKED_LAUNCHER = """
from streamlit import net_util
from streamlit.web.cli import main
net_util.get_external_ip = net_util.get_internal_ip = lambda: print("LOOK-UP", flush=True)
main()
"""


@pytest.fixture(scope="module")
def public_app(browser, mirror, tmp_path_factory):
    command = [sys.executable, "-c", MOCKED_LAUNCHER, "run", "app.py", "--server.address=0.0.0.0"]
    command += [f"--server.allowedHosts={host}" for host in (PUBLIC_HOST, "127.0.0.1")]
    mirror_url = f"http://127.0.0.1:{mirror.server_port}"
    with run_app(tmp_path_factory.mktemp("public"), command, BCS_MIRROR=mirror_url) as process:
        yield process
    assert "Traceback" not in process.log_path.read_text()


@pytest.fixture
def proxy_page(browser):
    page = browser.new_page(
        ignore_https_errors=True, http_credentials={"username": "student", "password": "test"}
    )
    page.set_default_timeout(60_000)
    yield page
    page.close()


def test_a_headless_app_on_all_interfaces_prints_its_url_without_a_lookup(public_app):
    log = public_app.log_path.read_text()
    assert (
        "LOOK-UP" not in log and f"URL: http://{PUBLIC_HOST}:{urlsplit(public_app.url).port}" in log
    )


def test_allowed_hosts_guard_each_of_our_routes(public_app, proxy_page):
    assert ROUTES
    for route in ROUTES:
        url = public_app.url + re.sub(r"\{.*?\}", "0", route.path)
        response = proxy_page.request.post(url, headers={"Host": "rebound.invalid"})
        assert response.status == 403 and "--server.allowedHosts" in response.text()


def test_a_local_browser_has_access_and_one_behind_a_bare_proxy_has_none(
    public_app, proxy_page, tmp_path
):
    proxy_page.goto(f"{public_app.url}/Train")
    expect(proxy_page.get_by_text("Synthetic phantoms")).to_be_visible()
    with run_nginx(BARE_PROXY, public_app, tmp_path) as port:
        proxy_page.goto(f"http://127.0.0.1:{port}/Train")
        expect(proxy_page.get_by_text("Training is off")).to_be_visible()
        proxy_page.get_by_role("link", name="Reports").click()
        proxy_page.get_by_text("Any model and data").click()
        expect(proxy_page.get_by_text("Synthetic phantoms")).to_be_visible()
        expect(
            proxy_page.get_by_role("radiogroup", name="Data set").locator("input")
        ).to_have_count(2)
        proxy_page.get_by_role("button", name="Download from GitHub").click()
        expect(proxy_page.locator(".bcs-error")).to_contain_text("is off for this connection")
    assert not (public_app.data_directory / "downloads").exists()


def test_the_manuals_nginx_configuration_serves_every_page(public_app, proxy_page, tmp_path):
    site = re.search(
        r"```nginx\n(.*?)```", (REPOSITORY_ROOT / "docs/serving.md").read_text("utf-8"), re.S
    )[1]
    directory = write_dicom_series(create_dicom_series(), tmp_path / "s")
    # Incompressible, and above nginx's default limit of 1 MB.
    (directory / "padding.bin").write_bytes(os.urandom(3_000_000))
    archive = zip_directory(directory, tmp_path / "s.zip")
    assert archive.stat().st_size > 3_000_000
    with run_nginx(site, public_app, tmp_path) as port:
        url = f"https://{PUBLIC_HOST}:{port}"
        proxy_page.goto(f"{url}/Inspect")
        wait_for_scan(proxy_page, "Synthetic phantom")
        expect(proxy_page.get_by_text("Page not found")).to_have_count(0)
        upload_scan(proxy_page, archive)
        wait_for_scan(proxy_page, "s.zip")
        proxy_page.locator("[name=threshold]").fill("0.8")
        expect(proxy_page.get_by_text("Threshold 0.8.")).to_be_visible()
        assert download_file(proxy_page, "Report (PDF)").startswith(b"%PDF")
        proxy_page.get_by_role("link", name="Train").click()
        expect(proxy_page.get_by_text("Training is off")).to_be_visible()
        proxy_page.goto(f"{url}/Learn?example=series")
        proxy_page.get_by_role("button", name="Download from GitHub").click()
        expect(proxy_page.locator(".bcs-error")).to_contain_text("is off for this connection")
    assert "temporary file" not in (tmp_path / "error.log").read_text()
    assert not (public_app.data_directory / "downloads").exists()
