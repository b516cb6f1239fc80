"""The options that say what to measure, for the commands that run it or time it."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from benchlab.durations import parse_seconds
from benchlab.errors import BadInput

if TYPE_CHECKING:
    from benchlab.designs import Design
    from benchlab.model.plan import Plan

SHORTEST_TRIAL, LONGEST_TRIAL = 0.2, 3600


class Baseline(StrEnum):
    published = "2021"
    stock = "stock"


class Metric(StrEnum):
    rate = "rate"
    cpu = "cpu"


def _experiment_names() -> list[str]:
    from benchlab.experiments import experiment_names

    return experiment_names()


Experiment = Annotated[
    str,
    typer.Argument(help="A built-in experiment, or a TOML file.", autocompletion=_experiment_names),
]
BaselineOption = Annotated[
    Baseline | None,
    typer.Option(
        case_sensitive=False,
        help="The experiment's own start, or the untouched host. [default: the experiment's]",
    ),
]
MetricOption = Annotated[
    Metric | None,
    typer.Option(
        case_sensitive=False,
        help="What gains and ranks are in: requests per second, or per CPU-second. Both are "
        "judged. [default: rate; cpu for tls, and for built-in servers in the local lab]",
    ),
]
Servers = Annotated[
    list[str] | None,
    typer.Option(
        metavar="A,B",
        help="Built-in servers, or those in lab.toml. [default: the experiment's]",
    ),
]
Rounds = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=1000,
        help="Trials of each configuration. [default: 8; bypass 5; fewer if the lab has no time]",
    ),
]
Duration = Annotated[
    str | None, typer.Option(metavar="TIME", help="Of a trial. [default: 5s; local 500ms]")
]
Steps = Annotated[list[str] | None, typer.Option(metavar="A,B|none", help="Only these steps.")]
Ablate = Annotated[
    bool, typer.Option("--ablate", help="Take each step from the full set, not add them in turn.")
]


def plan_of(
    experiment: str,
    servers: list[str] | None,
    baseline: Baseline | None,
    rounds: int | None,
    duration: str | None,
    steps: list[str] | None,
    ablate: bool = False,
    design: "type[Design] | None" = None,
) -> "Plan":
    """With no design, the experiment and the flags choose the one that `run` has."""
    from benchlab.designs.bypass import Bypass
    from benchlab.designs.ladder import Ablation, Ends, Ladder
    from benchlab.experiments import load_experiment
    from benchlab.experiments.model import EVERY_SERVER

    names = None if steps is None else comma_separated("--steps", steps)
    chosen = server_names(servers) if servers else []
    loaded = load_experiment(experiment, chosen)
    names = [] if names and [name.lower() for name in names] == ["none"] else names
    start: Literal["2021", "stock"] | None = baseline.value if baseline else None
    if loaded.sweep and (ablate or chosen not in ([], [loaded.server])):
        raise BadInput(
            f"{'--ablate' if ablate else '--server'}: {loaded.name} sets whole arms of "
            f"{loaded.server} side by side.\nLeave it out. --steps chooses the arms."
        )
    usual = Ends if not chosen and loaded.server == EVERY_SERVER else Ladder
    design = design or (Bypass if loaded.sweep else Ablation if ablate else usual)
    seconds = _trial_seconds(duration)
    return design.plan_for(
        loaded, chosen, baseline=start, steps=names, rounds=rounds, duration=seconds
    )


def server_names(values: list[str]) -> list[str]:
    return list(dict.fromkeys(name.lower() for name in comma_separated("--server", values)))


def comma_separated(flag: str, values: list[str]) -> list[str]:
    if names := " ".join(values).replace(",", " ").split():
        return names
    raise BadInput(f"{flag} is empty. Give it names with commas between them.")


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
