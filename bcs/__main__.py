from bcs.cli import app

app(prog_name="bcs")
