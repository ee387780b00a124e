"""The addresses at which the app is reachable."""

import streamlit as st

from bcs.ui.server.access import ACCESS_VARIABLE, get_access_override, is_loopback
from bcs.ui.server.streamlit_compat import (
    disable_address_lookups,
    get_url,
    is_host_allowed,
    open_browser,
)

WILDCARD_ADDRESSES = ("0.0.0.0", "::")
ACCESS_DESCRIPTIONS = {
    None: "on only for a browser on this machine",
    True: f"on for everyone ({ACCESS_VARIABLE} is 1)",
    False: f"off for everyone ({ACCESS_VARIABLE} is set, and is not 1)",
}


def get_base_path() -> str:
    """Return `server.baseUrlPath` with a leading and no trailing slash, or "" if it is unset."""
    return f"/{st.get_option('server.baseUrlPath').strip('/')}".rstrip("/")


def list_hosts(address: str) -> list[str]:
    """Return the host names that reach the app at `address`, from the configuration alone."""
    host = "localhost" if address in WILDCARD_ADDRESSES else address
    hosts = [host]
    if not is_loopback(address):
        hosts += [name for name in st.get_option("server.allowedHosts") if not is_loopback(name)]
    bracketed = [f"[{name}]" if ":" in name else name for name in hosts if "*" not in name]
    return [name for name in dict.fromkeys(bracketed) if is_host_allowed(name)]


def announce_address() -> None:
    """Print the app's URLs and open the first, in place of Streamlit's welcome message.

    That message looks up the machine's public address, so .streamlit/config.toml hides it.
    """
    disable_address_lookups()
    address = st.get_option("server.address") or "0.0.0.0"
    urls = [get_url(host) for host in list_hosts(address)]
    allowed_hosts = ", ".join(st.get_option("server.allowedHosts")) or "any"
    access = ACCESS_DESCRIPTIONS[get_access_override()]
    lines = [
        f"BCS-Net Studio is listening on {address}, port {st.get_option('server.port')}.",
        *(f"URL: {url}" for url in urls),
        f"Accepted host names (--server.allowedHosts): {allowed_hosts}",
        f"Training, server directories and downloads: {access}",
    ]
    print("", *(f"  {line}" for line in lines), "", sep="\n", flush=True)
    if urls and not st.get_option("server.headless"):  # Streamlit opens no browser for an st.App
        open_browser(urls[0])
