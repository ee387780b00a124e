"""Example downloads, against a mock mirror on loopback."""

import hashlib
import http.server
import socket
import threading

import pytest

from bcs.datasets.examples import datasets, downloads
from bcs.datasets.examples.downloads import DownloadError, RemoteFile, download_files
from bcs.ui.server.access import ServerAccessError, require_server_access
from tests.support.cli import run_cli

CONTENT = b"example"
REMOTE_FILE = RemoteFile(
    "medseg/images/a.png", "p1", "test", hashlib.sha256(CONTENT).hexdigest(), ""
)


class MockMirror(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def mirror(monkeypatch):
    with http.server.HTTPServer(("127.0.0.1", 0), MockMirror) as server:
        server.status, server.body, server.paths = 200, CONTENT, []
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("BCS_MIRROR", f"http://{server.host}/bcs/")
        monkeypatch.setattr(downloads, "_guard", None)
        yield server
        server.shutdown()


def get_error_message():
    with pytest.raises(DownloadError) as raised:
        download_files([REMOTE_FILE], "The example")
    assert not REMOTE_FILE.path.exists()
    return str(raised.value)


def test_only_missing_or_corrupted_files_are_requested(mirror):
    download_files([REMOTE_FILE], "The example")
    download_files([REMOTE_FILE], "The example")
    assert mirror.paths == ["/bcs/medseg/images/a.png"]
    REMOTE_FILE.path.write_bytes(b"corrupted")
    download_files([REMOTE_FILE], "The example")
    assert REMOTE_FILE.path.read_bytes() == CONTENT


@pytest.mark.parametrize("status", [401, 403, 404, 429, 503, 599])
def test_http_error_names_status_file_and_mirror(status, mirror, monkeypatch):
    mirror.status = status
    monkeypatch.setenv("BCS_MIRROR", f"http://teacher:secret@{mirror.host}")
    message = get_error_message()
    assert f"HTTP {status}" in message and REMOTE_FILE.file in message
    assert f"BCS_MIRROR (http://{mirror.host})" in message


@pytest.mark.parametrize(
    "value",
    ["127.0.0.1:1", "/srv/bcs", "ftp://127.0.0.1", "http://", "http://[::1", "http://127.0.0.1:x"],
)
def test_malformed_mirror_url_is_reported(value, monkeypatch):
    monkeypatch.setenv("BCS_MIRROR", value)
    message = get_error_message()
    assert "BCS_MIRROR must be" in message and repr(value) in message


@pytest.mark.parametrize("body, cause", [(b"EXAMPLE", "wrong hash"), (b"exa", "interrupted")])
def test_corrupted_transfer_is_reported(body, cause, mirror):
    mirror.body = body
    assert cause in get_error_message()


def test_connection_failure_and_timeout_have_distinct_messages(monkeypatch):
    monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.2)
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        monkeypatch.setenv("BCS_MIRROR", f"http://127.0.0.1:{server.getsockname()[1]}")
        assert "connection failed" in get_error_message()
        server.listen()
        assert "did not answer" in get_error_message()


def test_unwritable_directory_is_reported_as_write_error(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("BCS_HOME", str(tmp_path / "file"))
    assert "could not be written" in get_error_message()


def test_guard_denies_transfers_but_not_cached_files(mirror, monkeypatch):
    download_files([REMOTE_FILE], "The example")
    monkeypatch.setenv("BCS_ALLOW_SERVER_ACCESS", "0")
    downloads.set_download_guard(lambda: require_server_access("Downloading"))
    download_files([REMOTE_FILE], "The example")
    REMOTE_FILE.path.write_bytes(b"corrupted")
    with pytest.raises(ServerAccessError):
        download_files([REMOTE_FILE], "The example")
    assert len(mirror.paths) == 1


def test_command_downloads_examples(mirror, monkeypatch):
    for module in (downloads, datasets):
        monkeypatch.setattr(module, "list_remote_files", lambda prefix="": [REMOTE_FILE])
    mirror.status = 404
    result = run_cli("download-examples")
    assert result.exit_code == 2 and "HTTP 404 Not Found" in result.stderr
    mirror.status = 200
    assert run_cli("download-examples").exit_code == 0
    assert REMOTE_FILE.path.read_bytes() == CONTENT
    assert datasets.is_dataset_complete(datasets.get_medseg_directory())
