"""Describes a run that is about to begin."""

import os
from collections.abc import Mapping
from datetime import UTC, datetime

from benchlab import __version__
from benchlab.experiments.needs import shortfalls
from benchlab.model.metrics import Metric
from benchlab.model.plan import Plan
from benchlab.model.readings import HostFacts
from benchlab.model.run import CloudFacts, Invocation, LabFacts, Link, Manifest, Tolerances
from benchlab.runner.hosts import Hosts
from benchlab.seam import CloudDetails, Lab
from benchlab.servers import built_in_names
from benchlab.settings.cpu_options import CpuOptions
from benchlab.settings.instance_types import known_types


def manifest_of(run_id: str, hosts: Hosts, plan: Plan, invocation: Invocation) -> Manifest:
    lab = hosts.lab
    rental = CloudFacts.model_validate(vars(lab.cloud)) if lab.cloud else None
    return Manifest(
        **dict(plan) | dict(invocation),
        benchlab=__version__,
        id=run_id,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        lab=LabFacts.model_validate(vars(lab) | {"rental": rental}),
        metric=_lead(plan, lab).key,
        link=link_of(lab.cloud, hosts.facts),
        shortfalls=shortfalls_of(plan, hosts),
        warmup_seconds=lab.warmup_seconds,
        hosts=hosts.facts,
        tolerances=Tolerances.model_validate_json(os.environ.get("BENCHLAB_TOLERANCES", "{}")),
    )


def _lead(plan: Plan, lab: Lab) -> Metric:
    # A user's server may wait, for locks or for other services, and only the rate shows that.
    are_built_in = set(plan.server_names) <= set(built_in_names())
    usual = "cpu" if are_built_in and (lab.shares_machine or plan.protocol.judges_cost) else "rate"
    if plan.fixed_rate and not plan.margins:
        usual = "cpu"
    if (plan.metric_asked or usual) == "rate":
        return plan.protocol.rate
    return plan.protocol.per_cpu if lab.shares_machine else plan.protocol.per_server_cpu


def link_of(cloud: CloudDetails | None, facts: Mapping[str, HostFacts]) -> Link | None:
    """Return the speed of the slower end, the server or the clients together, if it is stated."""
    if cloud:
        server, client = map(known_types().get, (cloud.server_type, cloud.client_type))
        if not (server and client):
            return None
        ends = (server.peak_gbps, server), (client.peak_gbps * cloud.clients, client)
        gbps, slower = min(ends, key=lambda end: end[0])
        bursts = (
            ", which it reaches only in bursts" if slower.baseline_gbps < slower.peak_gbps else ""
        )
        return Link(gbps=gbps, source=f"EC2's figure for {slower.name}{bursts}") if gbps else None
    speeds = {host: each.interface.megabits or 0 for host, each in facts.items()}
    if not all(speeds.values()):
        return None
    megabits = min(speeds.pop("server"), sum(speeds.values()))
    return Link(gbps=megabits / 1000, source="the interfaces' own speed")


def shortfalls_of(plan: Plan, hosts: Hosts) -> list[str]:
    """Return the effects that a rented lab's hosts cannot show."""
    needs, cloud = plan.experiment.needs, hosts.lab.cloud
    if not (cloud and needs.are_stated):
        return []
    both = (hosts.facts["server"], hosts.facts["client"])
    server, client = (CpuOptions(len(each.cores), each.cpus // len(each.cores)) for each in both)
    return shortfalls(needs, cloud.server_type, cloud.client_type, server, client, cloud.clients)
