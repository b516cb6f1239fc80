"""What every command that measures does with its plan: start or resume the run, and report."""

import shlex
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

import typer

from benchlab.cli import labs
from benchlab.cli.ending import destroying_lab
from benchlab.cli.output import say
from benchlab.cli.results import publish
from benchlab.designs import design_of
from benchlab.errors import BadInput, BenchlabError
from benchlab.model.plan import Plan
from benchlab.model.run import Manifest
from benchlab.paths import own_command
from benchlab.runner import launch
from benchlab.runner.invocation import invocation_of
from benchlab.runner.resuming import with_private_values
from benchlab.settings import load_settings, parse_overrides
from benchlab.settings.loading import merge_settings
from benchlab.store.claim import new_folder
from benchlab.store.folder import RunFolder

EXIT_STATUSES = {"regression": 3, "inconclusive": 4}


def _rounds_asked(plan: Plan) -> int | None:
    return plan.budget.most_rounds if plan.budget else plan.rounds_planned or plan.rounds


KEPT_BY_THE_RUN: dict[str, Callable[[Plan], object]] = {
    "ablate": lambda plan: plan.design,
    "baseline": lambda plan: plan.baseline,
    "duration": lambda plan: plan.duration_seconds,
    "metric": lambda plan: plan.metric_asked,
    "p99": lambda plan: plan.capacity and plan.capacity.p99_us,
    "rounds": _rounds_asked,
    "server": lambda plan: set(plan.server_names),
    "steps": lambda plan: plan.chosen_steps,
    "time": lambda plan: plan.time_asked or design_of(plan).default_seconds,
    "rate": lambda plan: plan.fixed_rate,
    "whole_trials": lambda plan: bool(plan.whole_trials),
    "all_cpus": lambda plan: plan.all_cpus_asked,
    "margin": lambda plan: plan.margins,
    "base": lambda plan: plan.variants[0].recipe.digest,
    "head": lambda plan: plan.variants[-1].recipe.digest,
}


@dataclass(frozen=True)
class Options:
    """The command's options, other than those that shape its plan."""

    on: str = labs.LabKind.local
    out: Path | None = None
    resume: Path | None = None
    take_over: bool = False
    down: bool = False
    overrides: list[str] | None = None
    region: str | None = None
    profile: str | None = None
    yes: bool = False
    as_json: bool = False
    as_markdown: bool = False


def carry_out(
    context: typer.Context, experiment: str, plan_of: Callable[[str], Plan], options: Options
) -> None:
    """`plan_of` is given the experiment. It is called here, so that --down outlasts its errors."""
    stored = RunFolder(options.resume).read().manifest if options.resume else None
    kind, profile = stored.lab.kind if stored else options.on, options.profile
    region = options.region or (stored.lab.rental.region if stored and stored.lab.rental else None)
    with _ending(stored, kind, region, options):
        changed = parse_overrides(options.overrides or [])
        if stored and options.resume:
            folder = RunFolder(options.resume)
            experiment = (
                experiment if _is_given(context, "experiment") else stored.experiment_source
            )
            _refuse_changes(context, stored, lambda: plan_of(experiment), options.on)
            if launch.is_finished(folder):
                say("This run is already complete.")
                return _conclude(folder, options)
            # The settings are the run's own, not those of a lab.toml that is here now.
            settings = merge_settings({"run.json:": stored.settings, "-c": changed})
            plan: Plan = with_private_values(stored, experiment)
        else:
            plan, settings = plan_of(experiment), load_settings(changed)
            subject = plan.server_names[0] if plan.margins else plan.experiment.name
            words = [subject, kind, *({context.info_name or "run"} - {"run"})]
            folder = context.with_resource(new_folder(options.out, *words))
        labs.announce_lab(kind, region, profile)
        try:
            with labs.agreed_lab(kind, settings, plan, region, profile, yes=options.yes) as lab:
                if isinstance(plan, Manifest):
                    launch.resume(lab, plan, folder, say, take_over=options.take_over)
                else:
                    invocation = invocation_of(experiment, settings, plan, lab)
                    launch.measure(lab, plan, folder, invocation, say, take_over=options.take_over)
        except BadInput:
            raise
        except BaseException:
            _salvage(folder, options)
            raise
        return _conclude(folder, options)


def _ending(
    stored: Manifest | None, kind: str, region: str | None, options: Options
) -> AbstractContextManager[None]:
    """A resumed run has its own lab, whatever the settings say now."""
    if not options.down:
        return nullcontext()
    own = [f"name={stored.settings.get('name', '')}"] if stored else []
    return destroying_lab(kind, [*own, *(options.overrides or [])], region, options.profile)


def _conclude(folder: RunFolder, options: Options) -> None:
    summary = publish(folder, as_json=options.as_json, as_markdown=options.as_markdown)
    manifest, valid = summary.manifest, [each for each in summary.run.trials if each.valid]
    if summary.capacities and not any(each.lowest_p99 for each in summary.capacities.values()):
        raise BenchlabError("No fixed rate could be measured. The reasons are given above.")
    if not valid:
        raise BenchlabError("No trial was valid. The reasons are listed above.")
    measured = {summary.variants[each.variant].server for each in valid} - manifest.failed.keys()
    if not manifest.is_every_server and (
        failed := [n for n in manifest.server_names if n not in measured]
    ):
        raise BenchlabError(
            f"{', '.join(failed)} could not be measured. The reasons are listed above."
        )
    if summary.gate and (failing := summary.gate.failing_side):
        raise BenchlabError(f"The {failing} fails under load. The reasons are listed above.")
    if summary.gate and (status := EXIT_STATUSES.get(summary.gate.verdict)):
        raise typer.Exit(status)


def _is_given(context: typer.Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name != "DEFAULT"


def _refuse_changes(
    context: typer.Context, kept: Manifest, plan_of: Callable[[], Plan], on: str
) -> None:
    """So that the first command with --resume added works, and nothing else does."""
    differing = ["on"] if _is_given(context, "on") and on != kept.lab.kind else []
    if given := {name: read for name, read in KEPT_BY_THE_RUN.items() if _is_given(context, name)}:
        asked = plan_of()
        differing += [name for name, read in given.items() if read(asked) != read(kept)]
    for name in differing:
        what = name.upper() if name in ("base", "head") else f"--{name.replace('_', '-')}"
        raise BadInput(f"The run began with another {what}.\nLeave it out, or start a new run.")


def _salvage(folder: RunFolder, options: Options) -> None:
    """What was measured before a failure or Ctrl-C is still worth showing."""
    if not folder.has_begun():
        return
    with suppress(BenchlabError):
        publish(folder, as_json=options.as_json, as_markdown=options.as_markdown)
    if not launch.is_finished(folder):
        again = [own_command(), "run", "--resume", str(folder.path)]
        again += ["--profile", options.profile] if options.profile else []
        say(f"To go on: {shlex.join(again)}")
