"""The checks that need no account."""

import shutil

from benchlab.durations import format_seconds
from benchlab.lifecycle import cdk, shell
from benchlab.lifecycle.preflight.check import Check
from benchlab.run.estimate import with_spare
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


def check_time(experiment: str, run_seconds: float, ttl_seconds: int | None) -> Check:
    """Only a warning, since a lab may be wanted for work by hand."""
    needed = DEPLOY_SECONDS + run_seconds
    takes = (
        f"{experiment} takes about {format_seconds(run_seconds + 59)}, "
        f"after {format_seconds(DEPLOY_SECONDS)} allowed for the deploy"
    )
    if ttl_seconds is None:
        return Check("time", "ok", f"{takes}.")
    if needed <= ttl_seconds:
        return Check("time", "ok", f"{takes}: it fits in {format_seconds(ttl_seconds)}.")
    ttl = format_seconds(with_spare(needed)) if with_spare(needed) <= LONGEST_SECONDS else "none"
    return Check(
        "time",
        "warning",
        f"{takes}: it does not fit in {format_seconds(ttl_seconds)}.",
        f"Set -c ttl={ttl}, or lower --rounds or --duration.",
    )
