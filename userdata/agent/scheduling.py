"""Puts a running server under SCHED_FIFO. What it starts later inherits that."""

from __future__ import annotations

import contextlib
import os
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path

from agent import kernel
from agent.errors import AgentError
from agent.machine import Machine

SERVERS_PRIORITY, OWN_PRIORITY = 1, 2
PASSES = 20


def obstacle(machine: Machine) -> str | None:
    if not machine.host_wide:
        return "it could starve other programs, and this lab shares its machine"
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as guinea_pig:
        try:
            _set(guinea_pig.pid, os.SCHED_FIFO, SERVERS_PRIORITY)
        except OSError as error:
            is_rationed = kernel.option(machine, "RT_GROUP_SCHED") == "y"
            hint = "; one built without RT_GROUP_SCHED may allow it" if is_rationed else ""
            return f"the kernel refuses SCHED_FIFO here ({error.strerror}){hint}"
    return None


def make_real_time(processes: Callable[[], list[int]]) -> None:
    # Or else a busy server would keep the agent from reading its counters on time.
    for thread in _threads([os.getpid()]):
        _set(thread, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, OWN_PRIORITY)
    for _ in range(PASSES):
        changed = False
        for thread in _threads(processes()):
            with contextlib.suppress(ProcessLookupError):
                if os.sched_getscheduler(thread) != os.SCHED_FIFO:
                    _set(thread, os.SCHED_FIFO, SERVERS_PRIORITY)
                    changed = True
        if not changed:
            return
    raise AgentError("the server's threads do not stay under SCHED_FIFO")


def _set(thread: int, policy: int, priority: int) -> None:
    os.sched_setscheduler(thread, policy, os.sched_param(priority))


def _threads(pids: Iterable[int]) -> list[int]:
    threads = []
    for pid in pids:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            threads += [int(task.name) for task in Path(f"/proc/{pid}/task").iterdir()]
    return threads
