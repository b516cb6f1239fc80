"""Command lines for the user to paste."""

import os
import shlex
from pathlib import Path

from benchlab.aws.session import Session
from benchlab.settings.loading import FILE_NAME
from benchlab.settings.model import DEFAULT_NAME


def command_line(session: Session, name: str, *arguments: str) -> str:
    """A benchlab command that acts on this lab, whatever the shell's AWS variables say."""
    words = [os.environ.get("BENCHLAB_COMMAND", "benchlab"), *arguments]
    # A lab.toml may name another lab.
    if name != DEFAULT_NAME or Path(FILE_NAME).exists():
        words += ["-c", f"name={name}"]
    words += ["--region", session.region]
    if session.profile:
        words += ["--profile", session.profile]
    return shlex.join(words)
