import asyncio
from unittest.mock import patch

import pytest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route
from streamlit.testing.v1.util import patch_config_options

from bcs.ui.server.middleware import MIDDLEWARE


def send_request(path, host="localhost", query=b""):
    """Return the status and Location for an app under /ct that answers every path."""
    app = Starlette(routes=[Route("/{path:path}", lambda _: Response())], middleware=MIDDLEWARE)
    scope = {"type": "http", "method": "GET", "path": path, "query_string": query}
    messages = []

    async def send(message):
        messages.append(message)

    options = {"server.allowedHosts": ["localhost"], "server.baseUrlPath": "ct"}
    with patch_config_options(options), patch("streamlit.get_option", options.get):
        asyncio.run(app({**scope, "headers": [(b"host", host.encode())]}, None, send))
    return messages[0]["status"], dict(messages[0]["headers"]).get(b"location")


def test_allowed_hosts_guard_any_route_but_the_health_check():
    for path in ("/ct/", "/ct/Inspect/", "/ct/a-future-route", "/ct/viewer/_stcore/health"):
        assert send_request(path, "rebound.invalid") == (403, None)
    assert send_request("/ct/a-future-route", "LOCALHOST:8501") == (200, None)
    assert send_request("/ct/_stcore/health", "rebound.invalid") == (200, None)


@pytest.mark.parametrize(
    "path, expected",
    [
        ("/ct/Inspect", (307, b"./?step=task")),
        ("/ct/inspect/", (307, b"../?step=task")),
        ("/ct/learn", (307, b"./Learn?step=task")),
        ("/ct/Learn", (200, None)),
        ("/ct/", (200, None)),
    ],
)
def test_a_page_name_redirects_to_its_path(path, expected):
    assert send_request(path, query=b"step=task") == expected
