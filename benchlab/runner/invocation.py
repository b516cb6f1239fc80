"""How a run was asked for. It is kept in the run's folder, to repeat the run or go on with it."""

import shlex
from pathlib import Path

from benchlab.designs import design_of
from benchlab.experiments import experiment_names, load_experiment
from benchlab.model.plan import Plan
from benchlab.model.run import Invocation
from benchlab.seam import Lab
from benchlab.servers import OWN_SERVER
from benchlab.settings import Settings

SETTINGS_OF = {
    "local": ("clients",),
    "ssh": ("server_host", "client_hosts", "clients"),
    "vm": ("tuning", "preset"),
    "aws": ("name",),
}
# What shapes an AWS lab's figures. Its network and keys are the user's own business.
DEPLOYED = ("name", "server_cpus", "client_cpus", "os", "kernel", "ami")


def invocation_of(source: str, settings: Settings, plan: Plan, lab: Lab) -> Invocation:
    """`source` is the experiment's name, or its path."""
    is_built_in = source.strip().lower() in experiment_names()
    # A deployed lab is as it is, whatever the settings say now.
    deployed = {"clients": str(len(lab.clients))}
    if lab.cloud:
        deployed["placement_group"] = str(lab.cloud.placement_group).lower()
    run = _run_command(source, plan, lab) + _changed(settings, SETTINGS_OF.get(lab.kind, ()))
    commands = [run]
    if cloud := lab.cloud:
        up = ["benchlab", "up", *_changed(settings, DEPLOYED)]
        hosts = {
            f"server_type={cloud.server_type}": True,
            f"client_type={cloud.client_type}": True,
            "preset=bypass": lab.data_path,
            f"clients={cloud.clients}": cloud.clients > 1,
            "placement_group=false": not cloud.placement_group,
        }
        up += [word for setting, holds in hosts.items() if holds for word in ("-c", setting)]
        commands = [[*command, "--region", cloud.region] for command in (up, run)]
    return Invocation(
        experiment_source=source if is_built_in else str(Path(source).absolute()),
        working_folder=str(Path.cwd()),
        settings=settings.as_overrides() | deployed,
        commands=list(map(shlex.join, commands)),
    )


def _run_command(source: str, plan: Plan, lab: Lab) -> list[str]:
    command, *flags = design_of(plan).command()
    is_diff = bool(plan.margins)
    run = ["benchlab", command, *([] if is_diff else [source])]
    if plan.server_names != [OWN_SERVER] or load_experiment(source).server != OWN_SERVER:
        run += server_flag(plan)
    run += ["--on", lab.kind, *([] if is_diff else ["--baseline", plan.baseline])]
    if len(plan.chosen_steps) < len(plan.experiment.steps) and not is_diff:
        run += ["--steps", ",".join(plan.chosen_steps) or "none"]
    run += flags
    if plan.rounds:
        run += ["--metric", plan.metric_asked] if plan.metric_asked else []
        run += [] if plan.rounds_may_shrink else ["--rounds", str(plan.rounds)]
        run += ["--time", f"{plan.time_asked:g}s"] if plan.time_asked else []
        run += ["--rate", str(plan.fixed_rate)] if plan.fixed_rate else []
        run += ["--whole-trials"] if plan.whole_trials else []
        run += ["--all-cpus"] if plan.all_cpus_asked else []
    # With none, the length follows from the method.
    seconds = plan.duration_seconds or (None if plan.rounds else lab.trial_seconds)
    return [*run, *(["--duration", f"{seconds:g}s"] if seconds else [])]


def _changed(settings: Settings, keys: tuple[str, ...]) -> list[str]:
    now = settings.as_overrides()
    usual = Settings().as_overrides()
    return [word for key in keys if now[key] != usual[key] for word in ("-c", f"{key}={now[key]}")]


def server_flag(plan: Plan) -> list[str]:
    return [] if plan.is_every_server else ["--server", ",".join(plan.server_names)]
