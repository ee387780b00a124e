"""Train: start a run, and monitor it."""

import streamlit as st

from bcs.ui.page import configure_page, show_message
from bcs.ui.server.access import ServerAccessError, has_server_access
from bcs.ui.train.page import show_train_page

configure_page("Train")
if not has_server_access():
    show_message(str(ServerAccessError("Training")))
    st.stop()
show_train_page()
