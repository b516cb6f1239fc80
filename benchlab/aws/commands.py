"""Command lines for the user to paste."""

import shlex
from pathlib import Path

from benchlab.aws.session import Session
from benchlab.paths import own_command
from benchlab.settings.loading import FILE_NAME
from benchlab.settings.model import DEFAULT_NAME


def command_line(session: Session, name: str, *arguments: str) -> str:
    """A benchlab command that acts on this lab, whatever the shell's AWS variables say."""
    words = [own_command(), *arguments]
    # A lab.toml may name another lab.
    if name != DEFAULT_NAME or Path(FILE_NAME).exists():
        words += ["-c", f"name={name}"]
    return with_profile(session, [*words, "--region", session.region])


def with_profile(session: Session, words: list[str]) -> str:
    return shlex.join([*words, *(["--profile", session.profile] if session.profile else [])])
