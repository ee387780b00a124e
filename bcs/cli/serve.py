"""`bcs app`."""

import typer

from bcs.cli.verbosity import Verbose


def start_app(context: typer.Context, verbose: Verbose = False) -> None:
    """Start the app. Further options go to `streamlit run`, such as --server.port 8600."""
    from streamlit.web.cli import main

    from bcs.paths import APP_ROOT

    main(["run", str(APP_ROOT / "app.py"), *context.args], prog_name="streamlit")
