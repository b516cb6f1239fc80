"""Runs the programs that make images and networks."""

import subprocess
from pathlib import Path

from benchlab.errors import BenchlabError


def run_tool(*argv: str | Path, stdin: str = "", cwd: Path | None = None) -> str:
    """Returns the standard output, or raises with the last lines of the program's complaint."""
    done = subprocess.run(
        argv, input=stdin, cwd=cwd, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        lines = (done.stderr or done.stdout).strip().splitlines()
        # mmdebstrap and apt mark their errors, and then go on to describe the clean-up.
        errors = [line for line in lines if line.startswith("E: ")][:2] or lines[-2:]
        reason = " ".join(errors) or f"exit status {done.returncode}"
        raise BenchlabError(f"The vm lab could not be set up: {argv[0]} failed: {reason}")
    return done.stdout
