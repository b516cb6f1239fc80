"""benchlab run"""

from contextlib import AbstractContextManager
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from benchlab.cli.options import AsJson, Overrides, Profile, Region, Yes
from benchlab.cli.output import confirm, print_json, say
from benchlab.durations import parse_seconds
from benchlab.errors import BadInput, BenchlabError
from benchlab.labs.seam import Lab

if TYPE_CHECKING:
    from benchlab.run.folder import RunFolder
    from benchlab.settings import Settings

SHORTEST_TRIAL, LONGEST_TRIAL = 0.2, 3600


class LabKind(StrEnum):
    local = "local"
    vm = "vm"
    ssh = "ssh"
    aws = "aws"


class Baseline(StrEnum):
    published = "2021"
    stock = "stock"


def run_command(
    experiment: Annotated[str, typer.Argument()] = "http",
    on: Annotated[LabKind, typer.Option(case_sensitive=False, help="The lab.")] = LabKind.local,
    baseline: Annotated[
        Baseline,
        typer.Option(case_sensitive=False, help="The published start, or the untouched host."),
    ] = Baseline.published,
    rounds: Annotated[int, typer.Option(min=1, max=1000, help="Trials of each kind.")] = 8,
    duration: Annotated[
        str | None, typer.Option(metavar="TIME", help="Of a trial. [default: 5s; local 1s]")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run's folder. [default: in runs/]")
    ] = None,
    overrides: Overrides = None,
    region: Region = None,
    profile: Profile = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Measure the server untuned and tuned."""
    from benchlab.experiment import load_experiment
    from benchlab.run import make_plan, measure
    from benchlab.run.consent import describe_changes
    from benchlab.run.folder import RunFolder
    from benchlab.settings import load_settings, parse_overrides

    settings = load_settings(parse_overrides(overrides or []))
    plan = make_plan(load_experiment(experiment), baseline, rounds, _trial_seconds(duration))
    if (region or profile) and on is not LabKind.aws:
        raise BadInput(f"--region and --profile mean nothing to the {on} lab. Add --on aws.")
    folder = RunFolder(out or Path("runs", f"{datetime.now():%Y%m%d-%H%M%S}-{experiment}-{on}"))
    folder.check_free()
    say(f"Lab: {on}")
    try:
        with _open_lab(on, settings, region, profile) as lab:
            say(f"Hosts: {lab.description}")
            if lab.borrowed:
                say(describe_changes(plan, lab))
                confirm("Go ahead?", yes=yes)
            measure(lab, plan, folder, settings.model_dump(mode="json"), say)
    finally:
        # What was measured before a failure or Ctrl-C is still worth showing.
        valid_trials = _show(folder, as_json)
    if not valid_trials:
        raise BenchlabError("No trial was valid. The reasons are listed above.")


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


def _open_lab(
    kind: LabKind, settings: "Settings", region: str | None, profile: str | None
) -> AbstractContextManager[Lab]:
    if kind is LabKind.aws:
        from benchlab.labs import aws

        return aws.open_lab(settings, say, region=region, profile=profile)
    if kind is LabKind.vm:
        from benchlab.labs import vm

        return vm.open_lab(settings, say)
    from benchlab.labs import local, ssh

    return ssh.open_lab(settings, say) if kind is LabKind.ssh else local.open_lab(say)


def _show(folder: "RunFolder", as_json: bool) -> int:
    """Writes and prints the summary, and returns how many trials were valid."""
    if not folder.has_begun():
        return 0
    from benchlab.cli.table import print_summary
    from benchlab.summary import summarize

    run, trials = folder.read()
    summary = summarize(run, trials)
    folder.write_summary(summary)
    if as_json:
        print_json({"folder": str(folder.path), **summary})
    elif trials:
        print_summary(run, summary)
    say(f"\nThe run is in {folder.path}")
    return sum(trial["valid"] for trial in trials)
