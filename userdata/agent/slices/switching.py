"""Switches the host between sets of tunings, and touches only those that differ."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from agent.converge import Outcome, converge
from agent.machine import Machine
from agent.results import require_in_force


class Switcher:
    def __init__(self, machine: Machine, *, is_try_out: bool) -> None:
        self._machine, self._is_try_out = machine, is_try_out
        self._in_force: Mapping[str, Any] | None = None
        self._outcomes: dict[str, Outcome] = {}

    def switch_to(self, wanted: Mapping[str, Any]) -> list[Outcome]:
        """Return the outcome of each wanted tuning. Whatever is written is read back."""
        before = self._in_force
        if wanted != before:
            differing = before and {n for n in {*before, *wanted} if before.get(n) != wanted.get(n)}
            self._in_force = None  # After a failure, the next switch must look at everything.
            outcomes = converge(
                self._machine, wanted, spare_persistent=self._is_try_out, only=differing or None
            )
            require_in_force(outcomes, is_try_out=self._is_try_out)
            self._outcomes.update({each.name: each for each in outcomes})
            self._in_force = wanted
        return [self._outcomes[name] for name in wanted]
