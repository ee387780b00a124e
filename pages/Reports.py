"""Reports: a model's metrics on labelled slices."""

from bcs.ui.page import configure_page, show_errors
from bcs.ui.reports.scoring import show_reports_page

configure_page("Reports")
with show_errors():
    show_reports_page()
