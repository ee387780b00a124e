"""Binding a Streamlit session to the `Session` of its browser tab."""

import re
from dataclasses import dataclass

import streamlit as st

from bcs.ui.components import load_component
from bcs.ui.server.sessions import SESSION_STORE, Session, get_timeout_minutes
from bcs.ui.state import get_page_state

TOKEN_PATTERN = re.compile(r"[0-9a-f]{64}")


@dataclass
class TabState:
    token: str = ""


def attach_session() -> bool:
    """Mount the connection monitor. Return False until the tab has sent its token.

    Call this outside any fragment: the monitor requests a full rerun after a reconnection.
    """
    monitor = load_component("session", isolate_styles=False)(
        key="session_monitor",
        data={"timeoutMinutes": get_timeout_minutes()},
        on_token_change=lambda: None,
        on_attempt_change=lambda: None,
    )
    # st.switch_page clears the component's state, so the token is copied.
    state = get_page_state(TabState)
    if isinstance(monitor.token, str) and TOKEN_PATTERN.fullmatch(monitor.token):
        state.token = monitor.token
    if not state.token:
        return False
    get_session()
    return True


def get_session() -> Session:
    """Return the tab's session. Do not keep its viewer in a fragment's arguments or a global."""
    session: Session = _connect(get_page_state(TabState).token)
    return session


# Streamlit releases a session-scoped resource as soon as the WebSocket closes.
@st.cache_resource(
    scope="session", max_entries=1, show_spinner=False, on_release=SESSION_STORE.disconnect
)
def _connect(token: str) -> Session:
    return SESSION_STORE.connect(token)
