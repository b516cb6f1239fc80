"""The benchlab command. Slow imports wait inside the commands, so that --help is instant."""

import io
import signal
import sys
from typing import Annotated

import typer

from benchlab import __version__
from benchlab.cli.capacity import capacity_command
from benchlab.cli.deployed import down_command, extend_command, shell_command
from benchlab.cli.diff import diff_command
from benchlab.cli.export import export_command
from benchlab.cli.init import init_command
from benchlab.cli.listing import list_command
from benchlab.cli.output import say, show
from benchlab.cli.plan import plan_command
from benchlab.cli.results import compare_command, report_command
from benchlab.cli.run import run_command
from benchlab.cli.status import status_command
from benchlab.cli.up import up_command
from benchlab.errors import BenchlabError

app = typer.Typer(
    help="A one-hour Linux network performance lab.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command("run")(run_command)
app.command("diff")(diff_command)
app.command("capacity")(capacity_command)
app.command("report")(report_command)
app.command("compare")(compare_command)
app.command("export")(export_command)
app.command("list")(list_command)
app.command("init")(init_command)
app.command("plan")(plan_command)
app.command("up")(up_command)
app.command("status")(status_command)
app.command("extend")(extend_command)
app.command("shell")(shell_command)
app.command("down")(down_command)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        show(f"benchlab {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    run_app(app, "benchlab")


def run_app(commands: typer.Typer, name: str) -> None:
    # A closed terminal or a kill must put the hosts back, as Ctrl-C does.
    for number in (getattr(signal, each, None) for each in ("SIGTERM", "SIGHUP")):
        if number and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For a terminal that is not UTF-8.
    try:
        commands(prog_name=name)
    except BenchlabError as error:
        say(f"{name}: {error}")
        sys.exit(error.exit_status)
    except OSError as error:
        say(f"{name}: {error}")
        sys.exit(1)
