"""Which trial to make next, as a pure function of how the earlier ones went."""

import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

MOST_TRIALS = 50
"""For one configuration."""
CONFIRMATIONS = 5
RESOLUTION = 0.05
CEILING_TRIES = 3
SWEEP = (0.1, 0.25, 0.4, 0.55, 0.7, 0.85, 1.0)
SWEEP_IF_NONE_KEPT = (0.1, 0.03, 0.01, 0)
"""These two are shares of the ceiling. No rate goes below the lowest that gives a p99."""
RAISE, MOST_RAISES = 1.25, 6
FIRST_STEP_DOWN = 0.04
"""Still within the resolution after rounding."""
STEP_GROWTH = 1.5


class Phase(StrEnum):
    ceiling = "ceiling"
    sweep = "sweep"
    bisect = "bisect"
    confirm = "confirm"


@dataclass(frozen=True)
class Probe:
    phase: Phase
    rate: int | None = None
    """None is a closed loop."""


@dataclass(frozen=True)
class Outcome:
    passed: bool
    """It kept the limit or, in a closed loop, gave a rate to start from."""
    achieved: float


Result = TypeVar("Result")
Probing = Generator[Probe, Outcome, Result]
Bracket = tuple[int, int | None]
"""A rate that passed, and the next above it that did not, if there is one."""


def next_probe(outcomes: Sequence[Outcome | None], lowest: int) -> Probe | None:
    """None ends the search. An outcome of None says nothing, so that probe is made again."""
    if len(outcomes) >= MOST_TRIALS:
        return None
    search = _search(lowest)
    probe = next(search)
    try:
        for outcome in filter(None, outcomes):
            probe = search.send(outcome)
    except StopIteration:
        return None
    return probe


def _search(lowest: int) -> Probing[None]:
    ceiling = yield from _ceiling()
    if ceiling < lowest:
        return
    swept = yield from _sweep(ceiling, lowest)
    if any(swept.values()):
        bracket = yield from _bracket(swept)
        bracket = yield from _bisect(bracket, _keeps_in_two_tries)
        yield from _confirm(bracket, lowest)


def _ceiling() -> Probing[float]:
    for _ in range(CEILING_TRIES):
        if (outcome := (yield Probe(Phase.ceiling))).passed:
            return outcome.achieved
    return 0


def _sweep(ceiling: float, lowest: int) -> Probing[dict[int, bool]]:
    """It goes on past a miss, which may be noise, or a latency that is worse under light load."""

    def rates(shares: Sequence[float]) -> dict[int, None]:
        return dict.fromkeys(max(lowest, _rounded(share * ceiling)) for share in shares)

    swept = {}
    for rate in rates(SWEEP):
        swept[rate] = (yield Probe(Phase.sweep, rate)).passed
    for rate in rates(SWEEP_IF_NONE_KEPT):
        if not any(swept.values()):
            swept[rate] = (yield Probe(Phase.sweep, rate)).passed
    return swept


def _bracket(swept: dict[int, bool]) -> Probing[Bracket]:
    low = max(rate for rate, kept in swept.items() if kept)
    for rate in sorted(rate for rate in swept if rate > low):
        if not (yield Probe(Phase.bisect, rate)).passed:  # Its second try.
            return low, rate
        low = rate
    # The ceiling is from one trial, which may have been a slow one.
    for _ in range(MOST_RAISES):
        rate = max(low + 1, _rounded(low * RAISE))
        if not (yield from _keeps_in_two_tries(rate)):
            return low, rate
        low = rate
    return low, None


def _bisect(bracket: Bracket, passes: Callable[[int], Probing[bool]]) -> Probing[Bracket]:
    low, high = bracket
    while high and high > max(low + 1, low * (1 + RESOLUTION)):
        middle = _rounded(math.sqrt(low * high))
        low, high = (middle, high) if (yield from passes(middle)) else (low, middle)
    return low, high


def _confirm(bracket: Bracket, lowest: int) -> Probing[None]:
    """Down in growing steps until a rate holds, and then back up into the last step."""
    (rate, high), step = bracket, FIRST_STEP_DOWN
    while not (yield from _keeps_every_time(rate)):
        if rate <= lowest:
            return
        rate, high = max(lowest, min(rate - 1, _rounded(rate / (1 + step)))), rate
        step *= STEP_GROWTH
    yield from _bisect((rate, high), _keeps_every_time)


def _keeps_in_two_tries(rate: int) -> Probing[bool]:
    """Lenient, since confirmation undoes a lucky pass and nothing undoes an unlucky miss."""
    return (yield Probe(Phase.bisect, rate)).passed or (yield Probe(Phase.bisect, rate)).passed


def _keeps_every_time(rate: int) -> Probing[bool]:
    for _ in range(CONFIRMATIONS):
        if not (yield Probe(Phase.confirm, rate)).passed:
            return False
    return True


def _rounded(rate: float) -> int:
    """More than three digits would claim a precision that the search does not have."""
    return round(float(f"{rate:.3g}"))
