"""The session store, its reservations and uploads, without a browser."""

import asyncio
import gc
import weakref
import zipfile

import pytest

import bcs
from bcs.ui.server import sessions
from bcs.ui.server.memory import MemoryBudgetError
from bcs.ui.server.sessions import SessionStore
from bcs.ui.server.uploads import Manifest, ManifestEntry
from bcs.ui.viewer.viewer_session import ViewerSession
from tests.support.phantoms import (
    MIDDLE_SLICE_INDEX,
    get_phantom,
)

MB = 10**6


@pytest.fixture
def store(monkeypatch):
    monkeypatch.setenv("BCS_MEMORY_GB", "0.1")
    return SessionStore()


def add_session(store, token, byte_count, *, is_connected):
    session = store.connect(token)
    session.scan_reservation = store.reserve(session, token, byte_count)
    if not is_connected:
        store.disconnect(session)
    return session


def start_upload(store, session, *sizes):
    entries = [ManifestEntry(f"{index}.dcm", size) for index, size in enumerate(sizes)]
    return store.start_upload(session, Manifest("scan_files", entries))


def send_file(upload, index, content):
    async def stream_content():
        yield content

    asyncio.run(upload.receive_file(index, stream_content()))


def test_disconnected_sessions_are_evicted_oldest_first_and_only_as_needed(store):
    for token in ("older", "newer"):
        add_session(store, token, 40 * MB, is_connected=False)
    add_session(store, "current", 50 * MB, is_connected=True)
    assert store.find_session("older") is None and store.find_session("newer")


def test_a_rejected_reservation_evicts_nothing(store):
    add_session(store, "connected", 60 * MB, is_connected=True)
    add_session(store, "disconnected", 30 * MB, is_connected=False)
    with pytest.raises(MemoryBudgetError, match="other users"):
        add_session(store, "current", 50 * MB, is_connected=True)
    assert store.find_session("connected") and store.find_session("disconnected")


def test_a_scan_that_fills_the_budget_can_be_replaced(store):
    session = add_session(store, "only", 100 * MB, is_connected=True)
    start_upload(store, session, 15 * MB)
    store.reserve(session, "next", 85 * MB, exempt_bytes=session.replaceable_bytes)


def test_a_lone_session_is_not_rejected_for_other_users(store):
    session = add_session(store, "only", 80 * MB, is_connected=True)
    with pytest.raises(MemoryBudgetError, match=r"30 MB .* 100 MB .* this tab already uses 80 MB"):
        store.reserve(session, "seg.dcm", 30 * MB)


def test_only_disconnected_sessions_expire_and_after_30_minutes(store):
    connected = add_session(store, "connected", MB, is_connected=True)
    disconnected = add_session(store, "disconnected", MB, is_connected=False)
    for minutes, expected_count in ((29, 0), (2, 1)):
        for session in (connected, disconnected):
            session.last_seen -= 60 * minutes
        assert store.remove_expired() == expected_count
    assert store.find_session("connected") and store.find_session("disconnected") is None


def test_the_session_limit_drops_sessions_without_a_scan_first(store, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_DISCONNECTED_SESSIONS", 1)
    add_session(store, "scan", MB, is_connected=False)
    add_session(store, "phantom", 0, is_connected=False)
    assert store.remove_expired() == 1 and store.find_session("scan")


def test_an_upload_is_complete_only_with_every_byte_of_every_file(store):
    upload = start_upload(store, store.connect("token"), 3, 0, 2)
    send_file(upload, 0, b"abc")
    send_file(upload, 1, b"")
    for content in (b"a", b"abc"):
        with pytest.raises(bcs.BcsError, match="Expected 2 bytes"):
            send_file(upload, 2, content)
    assert not upload.is_complete
    send_file(upload, 2, b"ab")
    assert upload.is_complete and upload.open_file(0).read() == b"abc"


def test_a_stalled_upload_is_freed_with_its_open_streams(store):
    session = store.connect("token")
    upload = start_upload(store, session, 22, MB)
    send_file(upload, 0, b"PK\x05\x06" + bytes(18))
    archive = zipfile.ZipFile(upload.open_file(0))
    assert session.reserved_bytes == MB + 22
    upload.last_received -= sessions.STALLED_UPLOAD_SECONDS + 1
    store.remove_expired()
    assert session.reserved_bytes == 0 and archive.fp.closed


def test_closing_a_session_frees_its_scan_without_the_garbage_collector(store, segmenter):
    session = store.connect("token")
    session.viewer = ViewerSession(get_phantom().scan.extract_slice(MIDDLE_SLICE_INDEX), segmenter)
    session.viewer.poll_result()
    pixels = weakref.ref(session.viewer.scan.pixels)
    gc.disable()
    try:
        session.close()
        assert pixels() is None
    finally:
        gc.enable()
