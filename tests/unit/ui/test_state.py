from streamlit.testing.v1 import AppTest

SCRIPT = """
from dataclasses import dataclass

import streamlit as st

from bcs.ui.state import get_page_state

@dataclass
class RerunState:
    count: int = 0

@dataclass
class UnchangedState:
    count: int = 0

get_page_state(RerunState).count += 1
st.text(f"{get_page_state(RerunState).count} {get_page_state(UnchangedState).count}")
"""


def test_each_type_has_one_instance_in_each_session():
    first, second = (AppTest.from_string(SCRIPT, default_timeout=60) for _ in range(2))
    assert first.run().run().text[0].value == "2 0"
    assert second.run().text[0].value == "1 0"
