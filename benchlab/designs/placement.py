"""Gives the server and the clients separate CPUs of one machine, wherever that hides no effect."""

import re
from collections.abc import Mapping, Sequence

from benchlab.model.plan import ALL_CPUS, Contrast, Plan

ABOUT_SEVERAL_CPUS = re.compile(
    r"xps|rps|rss|queues|irq-affinity|sysctl\..*\brps_.*"
    r"|server\..*(worker|thread|proc|steering|cpu|core|parallel|concurren|reuse_?port).*"
)


def with_cpus_apart(plan: Plan, cpus: Mapping[str, Sequence[int]] | None) -> Plan:
    """A contrast about several CPUs gets twins of its variants, which share all of them.

    On veth a packet is received on its sender's CPU, so such a step needs the client's CPUs too.
    """
    is_contained = any(recipe.image for recipe in plan.recipes.values())
    if not cpus or plan.all_cpus_asked or is_contained or plan.experiment.protocol != "http":
        return plan
    spreading = {each.server for each in plan.contrasts if _is_about_cpus(each)}

    def needs_all(each: Contrast) -> bool:
        is_total = each.kind == "total" and each.server in spreading
        return bool(each.sides) and (is_total or _is_about_cpus(each))

    steps = [each for each in plan.contrasts if each.sides and each.kind != "control"]
    # A ranking of tuned servers has those steps in it.
    if spreading and (plan.rankings or all(map(needs_all, steps))):
        return plan
    twinned = {name for each in steps if needs_all(each) for name in each.sides}
    twins = [
        each.having(name=each.name + ALL_CPUS, on_all_cpus=True, is_profiled=False, unsupported={})
        for each in plan.variants
        if each.id in twinned
    ]
    return plan.having(
        cpus={role: list(own) for role, own in cpus.items()},
        variants=[*plan.variants, *twins],
        contrasts=[each.having(on_all_cpus=needs_all(each)) for each in plan.contrasts],
    )


def _is_about_cpus(contrast: Contrast) -> bool:
    return any(map(ABOUT_SEVERAL_CPUS.fullmatch, contrast.changes))
