"""benchlab run"""

from contextlib import AbstractContextManager
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from benchlab.cli.measuring import (
    DEFAULT_ROUNDS,
    Baseline,
    BaselineOption,
    Duration,
    Experiment,
    Rounds,
    plan_of,
)
from benchlab.cli.options import AsJson, Overrides, Profile, Region, Yes
from benchlab.cli.output import confirm, print_json, say
from benchlab.errors import BadInput, BenchlabError
from benchlab.labs.seam import Lab

if TYPE_CHECKING:
    from benchlab.run.folder import RunFolder
    from benchlab.settings import Settings


class LabKind(StrEnum):
    local = "local"
    vm = "vm"
    ssh = "ssh"
    aws = "aws"


def run_command(
    experiment: Experiment = "http",
    on: Annotated[LabKind, typer.Option(case_sensitive=False, help="The lab.")] = LabKind.local,
    baseline: BaselineOption = Baseline.published,
    rounds: Rounds = DEFAULT_ROUNDS,
    duration: Duration = None,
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
    from benchlab.run import measure
    from benchlab.run.consent import describe_changes
    from benchlab.run.estimate import require_time
    from benchlab.run.folder import RunFolder
    from benchlab.settings import load_settings, parse_overrides

    settings = load_settings(parse_overrides(overrides or []))
    plan = plan_of(experiment, baseline, rounds, duration)
    if (region or profile) and on is not LabKind.aws:
        raise BadInput(f"--region and --profile mean nothing to the {on} lab. Add --on aws.")
    folder = RunFolder(out or Path("runs", f"{datetime.now():%Y%m%d-%H%M%S}-{experiment}-{on}"))
    folder.check_free()
    say(f"Lab: {on}")
    try:
        with _open_lab(on, settings, region, profile) as lab:
            say(f"Hosts: {lab.description}")
            require_time(plan, lab)
            if lab.borrowed:
                say(describe_changes(plan, lab))
                confirm("Go ahead?", yes=yes)
            measure(lab, plan, folder, settings.model_dump(mode="json"), say)
    finally:
        # What was measured before a failure or Ctrl-C is still worth showing.
        valid_trials = _show(folder, as_json)
    if not valid_trials:
        raise BenchlabError("No trial was valid. The reasons are listed above.")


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
