"""The options that say what to measure, for the commands that run it or time it."""

import re
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from benchlab.durations import parse_seconds
from benchlab.errors import BadInput

if TYPE_CHECKING:
    from benchlab.designs import Design
    from benchlab.model.plan import Plan

SHORTEST_TRIAL, LONGEST_TRIAL = 0.2, 3600
SHORTEST_TIME, LONGEST_TIME = 1, 24 * 3600
RATE = re.compile(r"((?:\d{1,3}(?:[,_]\d{3})+|\d{1,12})(?:\.\d+)?) ?([km]?)(?:/s)?")
RATE_UNITS, MOST_RATE = {"": 1, "k": 1000, "m": 1_000_000}, 100_000_000
FORCED = "--whole-trials was given"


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
        help="Trials of each configuration; with --time, the most. [default: until it is settled, "
        "or the lab's usual time is spent; with whole trials 8, bypass 5]",
    ),
]
Duration = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help="The measured time of a trial. [default: 10s; whole 5s; local 500ms]"
    ),
]
Time = Annotated[
    str | None,
    typer.Option(
        "--time", metavar="TIME", help="Measure until it is settled, for about this long at most."
    ),
]
Rate = Annotated[
    str | None,
    typer.Option(metavar="N", help="Measure at this many requests per second, such as 20k."),
]
WholeTrials = Annotated[
    bool, typer.Option("--whole-trials", help="Never alternate servers in slices.")
]
AllCpus = Annotated[
    bool,
    typer.Option("--all-cpus", help="In the local lab, let the server and clients share all CPUs."),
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
    seconds = _seconds("--duration", duration, SHORTEST_TRIAL, LONGEST_TRIAL, "200ms to 1h")
    return design.plan_for(
        loaded, chosen, baseline=start, steps=names, rounds=rounds, duration=seconds
    )


def with_options(
    plan: "Plan",
    time: str | None,
    whole_trials: bool,
    rate: str | None = None,
    all_cpus: bool = False,
) -> "Plan":
    """Return the plan with the options that say how to measure it."""
    if rate and plan.experiment.protocol != "http":
        raise BadInput(
            f"--rate is for small HTTP requests, which {plan.experiment.name} does not make.\n"
            "Leave it out."
        )
    return plan.having(
        time_asked=_seconds("--time", time, SHORTEST_TIME, LONGEST_TIME, "1s to 24h"),
        whole_trials=FORCED if whole_trials else None,
        fixed_rate=None if rate is None else _rate(rate),
        all_cpus_asked=all_cpus,
    )


def _rate(typed: str) -> int:
    found = RATE.fullmatch(typed.strip().lower())
    rate = round(float(re.sub("[,_]", "", found[1])) * RATE_UNITS[found[2]]) if found else 0
    if not 1 <= rate <= MOST_RATE:
        raise BadInput(
            f"--rate: {typed!r} is not a rate from 1 to 100M.\n"
            "Give requests per second, as in 5000 or 20k."
        )
    return rate


def server_names(values: list[str]) -> list[str]:
    return list(dict.fromkeys(name.lower() for name in comma_separated("--server", values)))


def comma_separated(flag: str, values: list[str]) -> list[str]:
    if names := " ".join(values).replace(",", " ").split():
        return names
    raise BadInput(f"{flag} is empty. Give it names with commas between them.")


def _seconds(flag: str, typed: str | None, least: float, most: float, span: str) -> float | None:
    if typed is None:
        return None
    try:
        seconds = parse_seconds(typed)
    except ValueError as error:
        raise BadInput(f"{flag}: {error}") from None
    if not least <= seconds <= most:
        raise BadInput(f"{flag}: {typed} is out of range. Choose from {span}.")
    return seconds
