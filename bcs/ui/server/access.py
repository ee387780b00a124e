"""Who may read the server's directories, start or stop its processes, and download to it."""

import ipaddress
import os
from collections.abc import Mapping
from urllib.parse import urlsplit

import streamlit as st

from bcs.errors import BcsError

ACCESS_VARIABLE = "BCS_ALLOW_SERVER_ACCESS"
PROXY_HEADER_PREFIXES = ("forwarded", "x-forwarded-", "x-real-ip", "via")
DEFAULT_PORTS = {"http": 80, "https": 443}


class ServerAccessError(BcsError):
    """The connection may not act on the server."""

    def __init__(self, action: str) -> None:
        super().__init__(
            f"{action} is off for this connection. It needs a browser on the server itself, at the "
            f"app's own address and with {ACCESS_VARIABLE} unset, or an app started with "
            f"{ACCESS_VARIABLE}=1."
        )


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _is_own_loopback_url(url: str, port: int) -> bool:
    try:
        parts = urlsplit(url)
        url_port = parts.port or DEFAULT_PORTS.get(parts.scheme)
    except ValueError:
        return False
    return is_loopback(parts.hostname) and url_port == port


def is_local_request(client_address: str, headers: Mapping[str, str], port: int) -> bool:
    """Return whether a request came directly from the app's own page on the server machine.

    A proxy on the same machine connects from loopback and may add no header, but the browser's
    Origin then names the proxy, not the app's `port`.
    """
    headers = {name.lower(): value for name, value in headers.items()}
    origin = headers.get("origin", "")
    return (
        is_loopback(client_address)
        and not any(name.startswith(PROXY_HEADER_PREFIXES) for name in headers)
        and _is_own_loopback_url(origin, port)
        and urlsplit(origin).netloc == headers.get("host")
    )


def get_access_override() -> bool | None:
    """Return None if the variable is unset. Any value but "1" denies access."""
    value = os.environ.get(ACCESS_VARIABLE)
    return value == "1" if value else None


def has_server_access() -> bool:
    """Decide for the connection that the current rerun, fragment or callback serves.

    Do not store the result: a session can outlive its connection. Without a connection there are
    no headers, so access is denied.
    """
    if (override := get_access_override()) is not None:
        return override
    client_address = st.context.ip_address or "localhost"  # Streamlit gives None for loopback
    return is_local_request(client_address, st.context.headers, st.get_option("server.port"))


def require_server_access(action: str) -> None:
    """Raise ServerAccessError, naming `action`, unless the current connection has access."""
    if not has_server_access():
        raise ServerAccessError(action)
