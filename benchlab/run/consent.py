"""What a run will do to the user's own machines, for them to agree to."""

from collections.abc import Iterable

from benchlab.experiment import Configuration
from benchlab.labs.seam import Lab
from benchlab.run.plan import Plan


def describe_changes(plan: Plan, lab: Lab) -> str:
    lines = [
        "On both machines, and left there afterwards:",
        f"  the folder {lab.home}",
        "  a C compiler, liburing, ethtool, tc, nft and auditctl, where missing",
        f"On {lab.client.name}, and put back afterwards:",
        *_tunings([plan.experiment.client()]),
        f"On {lab.server.name}, and put back afterwards:",
        *_tunings(arm.configuration for arm in plan.arms),
    ]
    if (groups := len(plan.boot_groups())) > 1:
        lines.append(f"{lab.server.name} will REBOOT up to {groups * plan.rounds + 1} times.")
    lines.append("While tuned, the server has its firewall and its CPU mitigations off.")
    return "\n".join(lines)


def _tunings(configurations: Iterable[Configuration]) -> list[str]:
    values: dict[str, dict[str, None]] = {}
    for configuration in configurations:
        for name, value in configuration.tunings.items():
            shown = ("on" if value else "off") if isinstance(value, bool) else str(value)
            values.setdefault(name, {})[shown] = None
    return [f"  {name} = {' and '.join(shown)}" for name, shown in sorted(values.items())]
