"""How long a run takes on AWS, and whether a rented lab has that long."""

import math
from collections.abc import Iterable
from datetime import UTC, datetime

from benchlab.durations import format_seconds
from benchlab.errors import BenchlabError
from benchlab.labs.seam import Lab
from benchlab.run.plan import Plan
from benchlab.settings.ttl import LONGEST_SECONDS

# Allowances, not measurements.
CALL_SECONDS = 3
REBOOT_SECONDS = 45
METAL_REBOOT_SECONDS = 1200
SWITCH_SECONDS = 2
"""To apply a configuration and start its server."""
CALLS_OUTSIDE_ROUNDS = 6
SPARE_SECONDS = 300


def reboot_seconds(instance_types: Iterable[str]) -> int:
    return METAL_REBOOT_SECONDS if any(".metal" in t for t in instance_types) else REBOOT_SECONDS


def run_seconds(
    plan: Plan,
    server_type: str,
    warmup: float = Lab.warmup_seconds,
    trial: float = Lab.trial_seconds,
) -> float:
    trials = plan.rounds * len(plan.arms)
    # Each group of each round has a boot of its own, and a last one puts the server back.
    boots = plan.rounds * len(plan.boot_groups()) + 1
    return (
        CALLS_OUTSIDE_ROUNDS * CALL_SECONDS
        + trials * (CALL_SECONDS + SWITCH_SECONDS + warmup + (plan.duration or trial))
        + boots * (2 * CALL_SECONDS + reboot_seconds([server_type]))
    )


def with_spare(seconds: float) -> int:
    """A round figure to ask for, which is still enough after the time that it takes to ask."""
    return (math.ceil(seconds / SPARE_SECONDS) + 1) * SPARE_SECONDS


def require_time(plan: Plan, lab: Lab) -> None:
    if lab.lease is None:
        return
    needed = run_seconds(plan, lab.lease.server_type, lab.warmup_seconds, lab.trial_seconds)
    left = max(0.0, (lab.lease.ends - datetime.now(UTC)).total_seconds())
    if needed <= left:
        return
    more = with_spare(needed - left)
    remedy = (
        f"Lower --rounds or --duration, or run: {lab.lease.extend_command(format_seconds(more))}"
        if left + more <= LONGEST_SECONDS
        else "Lower --rounds or --duration, or deploy with -c ttl=none."
    )
    raise BenchlabError(
        f"This run needs about {format_seconds(needed + 59)}, and the lab is deleted in "
        f"{format_seconds(left)}.\n{remedy}"
    )
