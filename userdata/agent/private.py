"""Keeps a recipe's values, which may hold tokens, off command lines and out of messages."""

from __future__ import annotations

import base64
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote_plus

from agent import store
from agent.machine import NOBODY, Machine, is_real_root
from agent.messages import Recipe

PIECE = re.compile(r"""[^\s"{}\[\],:<>]+""")
PLAIN = re.compile(r"(/?[A-Za-z][a-z]{0,13}([_-][a-z]{1,13}){0,3}|[0-9]{1,3})[.!?]?")
LONGEST_QUOTE = 100


def folder(machine: Machine) -> Path:
    """Other users can pass through it to a file of their own, but cannot list it."""
    path = machine.state / "private"
    path.mkdir(mode=0o711, parents=True, exist_ok=True)
    return path


def write(machine: Machine, name: str, content: str | bytes, *, for_server: bool = False) -> str:
    """Return the path of a file that only root, or only the server's user, can read."""
    path = folder(machine) / name
    store.write_text(path, "", mode=0o600)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    if for_server:
        give_to_server(path)
    return str(path)


def give_to_server(path: Path) -> None:
    if is_real_root():
        os.chown(path, NOBODY, NOBODY)


def script_archive(machine: Machine, server: str) -> Path:
    """Where the operator puts the folder of that server's script."""
    return machine.home / f"{server}.script.tar.gz"


def remove_all(machine: Machine) -> None:
    shutil.rmtree(machine.state / "private", ignore_errors=True)
    for archive in machine.home.glob(script_archive(machine, "*").name):
        archive.unlink()


def quote(body: str, recipe: Recipe) -> str:
    """Return what a run may store of a reply, which can repeat a token that was sent.

    Only ordinary words and small numbers are kept, and of those none that the recipe has.
    """
    if recipe["script"]:  # It may send anything that its files hold.
        return "***" if body.strip() else ""
    sent = _words(" ".join(_values(recipe)))

    def masked(piece: re.Match[str]) -> str:
        return piece[0] if PLAIN.fullmatch(piece[0]) and not _words(piece[0]) & sent else "***"

    return PIECE.sub(masked, body).strip()[:LONGEST_QUOTE]


def _values(recipe: Recipe) -> Iterator[str]:
    values = [recipe["run"], recipe["build"] or "", recipe["path"], recipe["body"] or ""]
    values += [each for choices in recipe["options"].values() for each in choices.values()]
    values += [header.partition(":")[2] for header in recipe["headers"]]
    for value in values:
        yield from (value, unquote_plus(value))
        for encoded in re.findall(r"(?i)\bBasic ([A-Za-z0-9+/]+)", value):
            with suppress(ValueError):
                yield base64.b64decode(f"{encoded}==").decode(errors="replace")


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]+|[0-9]+", text.lower()))
