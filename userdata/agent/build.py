"""Builds twrk and tserve from the bundle."""

from __future__ import annotations

import os
import re
import shutil
import sys

from agent import store
from agent.errors import AgentError
from agent.machine import Machine, complaint

BUILD_SECONDS = 1800
FIRST_ERROR = re.compile(r"^.*(?:error:|undefined reference|cannot find).*$", re.M)


def is_built(machine: Machine, bundle_sha256: str) -> bool:
    stamp = machine.home / "built"
    return stamp.exists() and stamp.read_text() == bundle_sha256


def build(machine: Machine, bundle_sha256: str) -> None:
    stamp, output = machine.home / "built", machine.home / "bin"
    stamp.unlink(missing_ok=True)
    # The bundle's files carry no dates, so make cannot tell what is stale.
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir()
    done = machine.attempt(
        *("env", f"TMPDIR={output}", "make", f"-j{len(os.sched_getaffinity(0))}"),
        *("-C", str(machine.home / "src/native"), f"BUILD={output}"),
        timeout=BUILD_SECONDS,
    )
    print(done.stdout, done.stderr, file=sys.stderr)
    if done.returncode:
        # make's own last line names only the target.
        found = FIRST_ERROR.search(done.stderr)
        raise AgentError(found[0] if found else complaint(done))
    store.write_text(stamp, bundle_sha256)
