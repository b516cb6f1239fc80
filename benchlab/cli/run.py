"""benchlab run"""

import shlex
from contextlib import AbstractContextManager, suppress
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from benchlab.cli import measuring
from benchlab.cli.options import AsJson, Overrides, Profile, Region, Yes
from benchlab.cli.output import confirm, say
from benchlab.cli.results import publish
from benchlab.errors import BadInput, BenchlabError
from benchlab.labs.seam import Lab
from benchlab.paths import own_command

if TYPE_CHECKING:
    from benchlab.run.folder import RunFolder
    from benchlab.run.request import Request

KEPT_BY_THE_RUN = ("experiment", "on", "baseline", "rounds", "duration", "steps", "ablate", "out")


class LabKind(StrEnum):
    local = "local"
    vm = "vm"
    ssh = "ssh"
    aws = "aws"


def run_command(
    context: typer.Context,
    experiment: measuring.Experiment = "http",
    on: Annotated[LabKind, typer.Option(case_sensitive=False, help="The lab.")] = LabKind.local,
    steps: measuring.Steps = None,
    ablate: measuring.Ablate = False,
    baseline: measuring.BaselineOption = measuring.Baseline.published,
    rounds: measuring.Rounds = measuring.DEFAULT_ROUNDS,
    duration: measuring.Duration = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run's folder. [default: in runs/]")
    ] = None,
    resume: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Go on with this unfinished run.")
    ] = None,
    take_over: Annotated[
        bool, typer.Option("--take-over", help="End another run that has the lab.")
    ] = False,
    overrides: Overrides = None,
    region: Region = None,
    profile: Profile = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Measure what each step of an experiment is worth."""
    from benchlab import run
    from benchlab.run.consent import describe_changes
    from benchlab.run.folder import RunFolder
    from benchlab.run.request import Request, resumed_request
    from benchlab.settings import load_settings, parse_overrides

    changed = parse_overrides(overrides or [])
    if resume:
        folder = RunFolder(resume)
        given = {name for name in KEPT_BY_THE_RUN if _is_given(context, name)}
        request = resumed_request(
            folder.read(), experiment if "experiment" in given else None, changed
        )
        if given - {"experiment"}:
            asked = measuring.plan_of(request.source, baseline, rounds, duration, steps, ablate)
            _refuse_changes(given, request, Request(request.source, on, request.settings, asked))
        region = region or request.region
    else:
        plan = measuring.plan_of(experiment, baseline, rounds, duration, steps, ablate)
        request = Request(experiment, on, load_settings(changed), plan)
        name = f"{datetime.now():%Y%m%d-%H%M%S}-{plan.experiment.name}-{on}"
        folder = RunFolder(out or Path("runs", name.replace("/", "-")))
        folder.check_free()
    if (region or profile) and request.lab != LabKind.aws:
        raise BadInput(
            f"--region and --profile mean nothing to the {request.lab} lab. Add --on aws."
        )

    say(f"Lab: {request.lab}")
    try:
        if resume and run.is_finished(folder):
            say("This run is already complete.")
        else:
            with _open_lab(request, region, profile) as lab:
                say(f"Hosts: {lab.description}")
                if lab.borrowed:
                    say(describe_changes(request.plan, lab))
                    confirm("Go ahead?", yes=yes)
                if resume:
                    run.resume(lab, folder, say, take_over=take_over)
                else:
                    run.measure(
                        lab, request.plan, folder, request.record(lab), say, take_over=take_over
                    )
    except BadInput:
        raise
    except BaseException:
        _salvage(folder, as_json, profile)
        raise
    if not any(each["trials"] for each in publish(folder, as_json=as_json)["configurations"]):
        raise BenchlabError("No trial was valid. The reasons are listed above.")


def _is_given(context: typer.Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name != "DEFAULT"


def _refuse_changes(given: set[str], kept: "Request", asked: "Request") -> None:
    """So that the first command with --resume added works, and nothing else does."""
    fields = {
        name: "chosen_steps" if name == "steps" else name
        for name in given - {"experiment", "on", "out"}
    }
    differing = [
        n for n, key in fields.items() if getattr(asked.plan, key) != getattr(kept.plan, key)
    ]
    for name in sorted(differing + ["on"] * ("on" in given and asked.lab != kept.lab)):
        raise BadInput(f"The run began with another --{name}.\nLeave it out, or start a new run.")


def _open_lab(
    request: "Request", region: str | None, profile: str | None
) -> AbstractContextManager[Lab]:
    if request.lab == LabKind.aws:
        from benchlab.labs import aws

        return aws.open_lab(request.settings, say, region=region, profile=profile)
    if request.lab == LabKind.vm:
        from benchlab.labs import vm

        return vm.open_lab(request.settings, say)
    from benchlab.labs import local, ssh

    return (
        ssh.open_lab(request.settings, say) if request.lab == LabKind.ssh else local.open_lab(say)
    )


def _salvage(folder: "RunFolder", as_json: bool, profile: str | None) -> None:
    """What was measured before a failure or Ctrl-C is still worth showing."""
    from benchlab.run import is_finished

    if not folder.has_begun():
        return
    with suppress(BenchlabError):
        publish(folder, as_json=as_json)
    if not is_finished(folder):
        again = [own_command(), "run", "--resume", str(folder.path)]
        say(f"To go on: {shlex.join(again + (['--profile', profile] if profile else []))}")
