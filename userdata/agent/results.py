"""Gathers a trial's result, whether it is made whole or in slices."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict

from agent import configuration
from agent.control_channel import PeerLeft
from agent.converge import NEEDS_REBOOT, Outcome
from agent.errors import AgentError, ProgramFailed, WrongReply
from agent.messages import Readings, TrialResult


def new_result() -> TrialResult:
    return {"outcomes": [], "cpu": {}, "counters": {}}


@contextmanager
def keeping_errors(*results: TrialResult) -> Iterator[None]:
    """A trial that goes wrong is a result with an `error`, and keeps what it had gathered."""
    try:
        yield
    except (AgentError, OSError) as error:
        for result in results:
            add_error(result, error)


def add_error(result: TrialResult, error: Exception) -> None:
    """The first error is the cause, so it stays."""
    if "error" in result:
        return
    result["error"] = str(error)
    if isinstance(error, ProgramFailed):
        result["last_lines"] = error.last_lines
    if isinstance(error, WrongReply):
        result["wrong_body"] = error.body_start
    result["caused_by_peer"] = isinstance(error, PeerLeft)


def add_readings(result: TrialResult, measured: Readings) -> None:
    result["cpu"].update(rounded(measured["cpu"]))
    result["counters"].update(rounded(measured["counters"]))


def rounded(values: Mapping[str, float]) -> dict[str, float]:
    return {name: round(value, 4) for name, value in values.items()}


def add_outcomes(result: TrialResult, outcomes: list[Outcome]) -> None:
    result["outcomes"] += [asdict(each) for each in outcomes]


def require_in_force(outcomes: list[Outcome], *, is_try_out: bool = False) -> None:
    """A try-out comes before the run's first reboot, so any kernel parameters will do for it."""
    configuration.raise_failures(outcomes)
    waiting = [each.name for each in outcomes if each.status == NEEDS_REBOOT]
    if waiting and not is_try_out:
        raise AgentError(f"{', '.join(waiting)} did not reach the running kernel")
