"""The checks that need no account."""

import shutil
from dataclasses import replace

from benchlab.durations import format_seconds
from benchlab.lifecycle import cdk, shell
from benchlab.lifecycle.preflight.check import Check
from benchlab.runner.estimate import (
    LEAST_ROUNDS,
    REBOOT_SECONDS,
    Estimate,
    reboot_seconds,
    total_seconds,
    with_spare,
)
from benchlab.settings import Settings
from benchlab.settings.ttl import LONGEST_SECONDS

# An allowance, not a measurement.
DEPLOY_SECONDS = 600


def check_node() -> Check:
    if shutil.which("node") and (cdk.installed() or shutil.which("npm")):
        return Check("node", "ok", "Node.js is there to run cdk.")
    return Check("node", "failed", "cdk needs Node.js and npm.", "Install Node.js 22 or newer.")


def check_plugin() -> Check:
    if shutil.which(shell.PLUGIN):
        return Check("plugin", "ok", "The Session Manager plugin is installed.")
    detail = "The Session Manager plugin is missing. Only benchlab shell needs it."
    return Check("plugin", "warning", detail, shell.INSTALL_PLUGIN)


def deploy_seconds(settings: Settings) -> int:
    return DEPLOY_SECONDS + 2 * (reboot_seconds(settings.instance_types.values()) - REBOOT_SECONDS)


def check_time(estimate: Estimate, settings: Settings, left: float | None) -> Check:
    """Only a warning, since a lab may be wanted for work by hand. `left` is a running lab's."""
    plan, deploy = estimate.plan, deploy_seconds(settings)
    run_seconds = total_seconds(estimate.from_the_start())
    needed, there_is = deploy + run_seconds, settings.ttl_seconds if left is None else left
    takes = (
        f"{plan.experiment.name} takes about {format_seconds(run_seconds + 59)}, "
        f"after {format_seconds(deploy)} allowed for the deploy"
    )
    if there_is is None:
        return Check("time", "ok", f"{takes}.")
    room = format_seconds(there_is) + ("" if left is None else ", which the lab will have left")
    if needed <= there_is:
        return Check("time", "ok", f"{takes}: it fits in {room}.")
    if with_spare(needed) > LONGEST_SECONDS:
        more = "Set -c ttl=none"
    elif left is None:
        more = f"Set -c ttl={format_seconds(with_spare(needed))}"
    else:
        more = f"Extend it by {format_seconds(with_spare(needed - left))}"
    detail = f"{takes}: it does not fit in {room}."
    for rounds in range(plan.rounds or 0, LEAST_ROUNDS - 1, -1) if plan.rounds_may_shrink else ():
        fewer = replace(estimate, plan=plan.having(rounds=rounds))
        if deploy + total_seconds(fewer.from_the_start()) <= there_is:
            detail += f" It would end after about {rounds} of its {plan.rounds} rounds."
            break
    return Check("time", "warning", detail, f"{more}, or lower --rounds or --duration.")
