"""Runs a command, and lasts as long as any process that it starts: supervise.py FOLDER COMMAND...

A process that detaches itself becomes this one's child, so SIGTERM here ends them all.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
GRACE_SECONDS = 3


def stat_fields(pid: int) -> list[str]:
    """Those after the command's name, which may hold anything."""
    return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()


def arguments(pid: int) -> list[str]:
    try:
        return Path(f"/proc/{pid}/cmdline").read_text(errors="replace").split("\0")
    except OSError:
        return []


def descendants(root: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            children.setdefault(int(stat_fields(int(folder.name))[1]), []).append(int(folder.name))
    found = children.pop(root, [])
    for pid in found:
        found += children.pop(pid, [])
    return found


def await_quiet(root: int, seconds: float) -> None:
    """Until no descendant has been running or reading a disk for a few looks in a row."""
    deadline, quiet_looks = time.monotonic() + seconds, 0
    while quiet_looks < 3 and time.monotonic() < deadline:
        time.sleep(0.01)
        quiet_looks = 0 if any(map(_is_busy, descendants(root))) else quiet_looks + 1


def _is_busy(pid: int) -> bool:
    try:
        return stat_fields(pid)[0] in ("R", "D")
    except (OSError, IndexError):
        return False


def end_with_parent() -> None:
    _prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


def _prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def send_signal(pids: Iterable[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, number)


def _signal_all(number: int) -> None:
    send_signal(descendants(os.getpid()), number)


def _stop(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    _signal_all(signal.SIGTERM)
    _signal_all(signal.SIGCONT)  # They may be resting between slices.
    deadline = time.monotonic() + GRACE_SECONDS
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                time.sleep(0.01)
                if time.monotonic() > deadline:
                    _signal_all(signal.SIGKILL)
    sys.exit()


def _supervise(folder: str, command: list[str]) -> None:
    _prctl(PR_SET_CHILD_SUBREAPER, 1)
    signal.signal(signal.SIGTERM, _stop)
    first = subprocess.Popen(command, cwd=folder)
    with contextlib.suppress(ChildProcessError):
        while True:
            pid, status = os.wait()
            if pid == first.pid and (code := os.waitstatus_to_exitcode(status)):
                print(f"exit status {code}" if code > 0 else signal.strsignal(-code), flush=True)
                _stop()


if __name__ == "__main__":
    _supervise(sys.argv[1], sys.argv[2:])
