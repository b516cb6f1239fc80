from benchlab.cli import run_app
from smoke.cli import app

run_app(app, "smoke")
