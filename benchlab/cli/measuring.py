"""The options that say what to measure, for the commands that run it or time it."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from benchlab.durations import parse_seconds
from benchlab.errors import BadInput

if TYPE_CHECKING:
    from benchlab.run import Plan

SHORTEST_TRIAL, LONGEST_TRIAL = 0.2, 3600
DEFAULT_ROUNDS = 8


class Baseline(StrEnum):
    published = "2021"
    stock = "stock"


Experiment = Annotated[str, typer.Argument()]
BaselineOption = Annotated[
    Baseline, typer.Option(case_sensitive=False, help="The published start, or the untouched host.")
]
Rounds = Annotated[int, typer.Option(min=1, max=1000, help="Trials of each kind.")]
Duration = Annotated[
    str | None, typer.Option(metavar="TIME", help="Of a trial. [default: 5s; local 1s]")
]


def plan_of(experiment: str, baseline: Baseline, rounds: int, duration: str | None) -> "Plan":
    from benchlab.experiment import load_experiment
    from benchlab.run import make_plan

    return make_plan(load_experiment(experiment), baseline, rounds, _trial_seconds(duration))


def _trial_seconds(duration: str | None) -> float | None:
    if duration is None:
        return None
    try:
        seconds = parse_seconds(duration)
    except ValueError as error:
        raise BadInput(f"--duration: {error}") from None
    if not SHORTEST_TRIAL <= seconds <= LONGEST_TRIAL:
        raise BadInput(f"--duration: {duration} is out of range. Choose from 200ms to 1h.")
    return seconds
