"""Installs what the operator's own machine lacks, with the agent's package code."""

import json
import subprocess
import sys
from collections.abc import Mapping

from benchlab.errors import BenchlabError
from benchlab.paths import USERDATA


def require(packages: Mapping[str, str]) -> None:
    """Each key is a command or an absolute path, and its value the package that holds it."""
    _install({"named": dict(packages)})


def require_lab_packages() -> list[str]:
    """Installs what a host needs. Returns notices about what it can do without."""
    return _install({})


def _install(request: Mapping[str, object]) -> list[str]:
    done = subprocess.run(
        [sys.executable, "-B", "-m", "agent", "call", "packages"],
        cwd=USERDATA,
        input=json.dumps(request),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise BenchlabError(done.stderr.strip().splitlines()[-1])
    notices: list[str] = json.loads(done.stdout)["notices"]
    return notices
