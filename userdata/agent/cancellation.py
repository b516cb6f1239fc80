"""Ends a run's calls when the run is over, whether they have begun or are still on their way."""

from __future__ import annotations

import os
import signal
import threading
import time

from agent import store
from agent.errors import AgentError
from agent.machine import Machine


def end_run(machine: Machine, run: str) -> None:
    store.save(machine.state / "ended.json", {"run": run})


def leave_when_run_ends(machine: Machine, run: str) -> None:
    def has_ended() -> bool:
        return store.load(machine.state / "ended.json").get("run") == run

    def watch() -> None:
        while not has_ended():
            time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGTERM)

    def leave(*_: object) -> None:
        raise SystemExit("the run has ended")

    if has_ended():
        raise AgentError("the run has ended")
    signal.signal(signal.SIGTERM, leave)
    threading.Thread(target=watch, daemon=True).start()
