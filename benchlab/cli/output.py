"""Data goes to standard output; progress and questions go to standard error."""

import json
import re
import sys
from contextlib import redirect_stdout, suppress
from datetime import UTC, datetime

import typer

from benchlab.errors import BadInput, BenchlabError


def say(text: str) -> None:
    # Tidying up must go on after the terminal has closed.
    with suppress(OSError):
        print(_harmless(text), file=sys.stderr, flush=True)


def show(text: str) -> None:
    print(_harmless(text), flush=True)


def _harmless(text: str) -> str:
    """Text from a host or a file must not drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=_timestamp))


def _timestamp(value: datetime) -> str:
    return value.astimezone(UTC).isoformat(timespec="seconds")


def offer(question: str) -> bool:
    """With no terminal the answer is no."""
    if not sys.stdin.isatty():
        return False
    # typer writes the end of its prompt to standard output, whatever it is told.
    with redirect_stdout(sys.stderr):
        return typer.confirm(question, err=True)


def confirm(question: str, *, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise BadInput("There is no terminal to ask on. Read the above, and pass --yes to agree.")
    if not offer(question):
        raise BenchlabError("Cancelled. Nothing was changed.")
