"""Download public example files on request, verify their hashes, and cache them."""

import csv
import hashlib
import logging
import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from http.client import responses
from pathlib import Path
from urllib.parse import urlsplit

from bcs.errors import BcsError, describe_os_error
from bcs.paths import get_data_directory

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 15
DOWNLOAD_THREAD_COUNT = 4

_guard: Callable[[], None] | None = None


class DownloadError(BcsError):
    """A file could not be downloaded, verified or stored."""


@dataclass(frozen=True)
class RemoteFile:
    """One row of addresses.csv."""

    file: str  # relative to the download directory, and to BCS_MIRROR
    patient: str
    split: str
    sha256: str
    url: str

    @property
    def path(self) -> Path:
        return get_data_directory("downloads") / self.file


@cache
def list_remote_files(prefix: str = "") -> list[RemoteFile]:
    """Return the example files whose relative path starts with `prefix`."""
    with Path(__file__).with_name("addresses.csv").open(encoding="utf-8", newline="") as table:
        rows = csv.DictReader(table)
        return [RemoteFile(**row) for row in rows if row["file"].startswith(prefix)]


def set_download_guard(guard: Callable[[], None]) -> None:
    """Have `guard` called, in the caller's thread, before any transfer. It denies by raising.

    The app sets its access check here, so that it covers every page.
    """
    global _guard
    _guard = guard


def get_mirror() -> str | None:
    """Return BCS_MIRROR: the base URL of a server with the same files, for use without internet."""
    mirror = os.environ.get("BCS_MIRROR", "").strip()
    if not mirror:
        return None
    try:
        parts = urlsplit(mirror)
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or set(mirror) & set("?# "):
        raise DownloadError(
            "BCS_MIRROR must be an http:// or https:// URL with no query, such as "
            f"http://mirror.example.org:8000/bcs, got {_remove_credentials(mirror)!r}."
        )
    return mirror.rstrip("/")


def download_files(
    files: list[RemoteFile],
    title: str,
    on_progress: Callable[[float], object] = lambda fraction: None,
) -> None:
    """Download those of `files` that are missing or corrupted. `title` names them in errors."""
    missing = [remote_file for remote_file in files if not _is_intact(remote_file)]
    if not missing:
        return
    if _guard:
        _guard()
    mirror = get_mirror()
    logger.info(
        "Downloading %d of %d files from %s",
        len(missing),
        len(files),
        "BCS_MIRROR" if mirror else "their public URLs",
    )
    pool = ThreadPoolExecutor(DOWNLOAD_THREAD_COUNT)
    try:
        results = pool.map(lambda remote_file: _fetch_file(remote_file, mirror, title), missing)
        for completed_count, _ in enumerate(results, start=1):
            on_progress(completed_count / len(missing))
    finally:
        pool.shutdown(cancel_futures=True)


def _is_intact(remote_file: RemoteFile) -> bool:
    path = remote_file.path
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == remote_file.sha256


def _remove_credentials(url: str) -> str:
    return re.sub(r"(^|(?<=//))[^/]*@", "", url, count=1)


def _fetch_file(remote_file: RemoteFile, mirror: str | None, title: str) -> None:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    url = f"{mirror}/{remote_file.file}" if mirror else remote_file.url
    path = remote_file.path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
        pooch.retrieve(url, remote_file.sha256, path.name, path.parent, downloader=downloader)
    except (OSError, ValueError) as error:
        source = f"BCS_MIRROR ({_remove_credentials(mirror)})" if mirror else urlsplit(url).hostname
        cause = _describe_failure(error, remote_file).removesuffix(".")
        raise DownloadError(f"{title} could not be downloaded from {source}: {cause}.") from error


def _describe_failure(error: OSError | ValueError, remote_file: RemoteFile) -> str:
    from requests import exceptions

    match error:
        case exceptions.HTTPError(response=response) if response is not None:
            status = f"{response.status_code} {responses.get(response.status_code, '')}".strip()
            return f"the server answered HTTP {status} for {remote_file.file}"
        case exceptions.SSLError():
            return "the TLS connection failed; check the server's certificate and the URL's scheme"
        case exceptions.Timeout():
            return f"the server did not answer within {TIMEOUT_SECONDS} seconds"
        case exceptions.ProxyError():
            return "the proxy in HTTP_PROXY or HTTPS_PROXY did not connect to it"
        case exceptions.ConnectionError():
            return (
                "the connection failed, so the server or this machine may be offline; "
                "the synthetic phantom works without a connection"
            )
        case exceptions.ChunkedEncodingError():
            return f"the transfer of {remote_file.file} was interrupted; try again"
        case exceptions.RequestException():
            return f"the request for {remote_file.file} failed with {type(error).__name__}"
        case OSError():
            return describe_os_error(error, f"{remote_file.path.parent} could not be written")
        case _:  # pooch raises ValueError for a hash mismatch
            return f"{remote_file.file} arrived with the wrong hash and was discarded"
