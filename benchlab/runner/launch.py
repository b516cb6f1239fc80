"""Starts a run, or goes on with one."""

import uuid
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from benchlab.calls import HasServer
from benchlab.designs import design_of
from benchlab.designs.capabilities import Capabilities
from benchlab.errors import BadInput, ServerFailed
from benchlab.experiments.needs import remedy
from benchlab.model.plan import Plan
from benchlab.model.run import Invocation, Manifest, Run
from benchlab.runner.estimate import Estimate, require_time, seconds_left
from benchlab.runner.hosts import Hosts, hold_hosts
from benchlab.runner.loop import Runner
from benchlab.runner.manifest import manifest_of, shortfalls_of
from benchlab.seam import Lab, Progress
from benchlab.store.folder import RunFolder

Result = TypeVar("Result")
MUST_MATCH = {
    "id": "is another machine",
    "kernel": "has another kernel",
    "cpus": "has another number of CPUs",
    "source": "would get another version of benchlab's programs",
}


def measure(
    lab: Lab,
    plan: Plan,
    folder: RunFolder,
    invocation: Invocation,
    progress: Progress,
    *,
    take_over: bool = False,
) -> None:
    plan = design_of(plan).in_lab(lab)
    run_id = uuid.uuid4().hex
    if (connections := min(each.load.connections for each in plan.variants)) < len(lab.clients):
        raise BadInput(
            f"{len(lab.clients)} clients cannot share the experiment's {connections} connections.\n"
            "Raise load.connections, or use fewer clients."
        )
    require_time(plan, lab, design_of(plan).batches())
    assert plan.duration_seconds
    with hold_hosts(lab, run_id, plan.duration_seconds, progress, take_over=take_over) as hosts:
        if lacking := shortfalls_of(plan, hosts):
            progress("\n".join([*lacking, remedy(plan.experiment.needs)]))
        _require_time_to_build(hosts, plan)
        plan = resolve(hosts, plan)
        if any(recipe.digest for recipe in plan.recipes.values()):  # A build takes any time.
            require_time(plan, lab, design_of(plan).batches())
        folder.begin(manifest := manifest_of(run_id, hosts, plan, invocation))
        Runner(hosts, Run(manifest), folder).run()
    folder.end()


def resume(
    lab: Lab, manifest: Manifest, folder: RunFolder, progress: Progress, *, take_over: bool = False
) -> None:
    """`manifest` is the folder's, with its recipes in full."""
    run = folder.read()
    design = design_of(manifest)
    design.in_lab(lab)  # For its refusal: the same hosts have the same addresses.
    if (had := len(manifest.hosts) - 1) != len(lab.clients):
        raise BadInput(
            f"The run began with clients={had}, and this lab has {len(lab.clients)}.\n"
            "Give it the same number, or start a new run."
        )
    require_time(manifest, lab, design.batches(run.trials, {*run.profiles, *run.failed_profiles}))
    assert manifest.duration_seconds
    with hold_hosts(
        lab, manifest.id, manifest.duration_seconds, progress, take_over=take_over
    ) as hosts:
        for role, facts in hosts.facts.items():
            for key, meaning in MUST_MATCH.items():
                if getattr(facts, key) != getattr(manifest.hosts[role], key):
                    raise BadInput(
                        f"The {role} {meaning}, so new trials would not compare with the old.\n"
                        "Start a new run."
                    )
        _, failed = _with_each_server(hosts, manifest, lambda server: None)
        # A server that missed the start of the run stays out of it.
        never_ran = {
            name: why for name, why in manifest.failed.items() if name not in manifest.recipes
        }
        folder.begin(manifest := manifest.having(failed=never_ran | failed))
        Runner(hosts, replace(run, manifest=manifest), folder).run()
    folder.end()


def is_finished(folder: RunFolder) -> bool:
    """Whether every trial is made, and the hosts are back as they were."""
    run = folder.read()
    to_do = design_of(run.manifest).batches(run.trials, {*run.profiles, *run.failed_profiles})
    return folder.has_ended() and not to_do


def resolve(hosts: Hosts, plan: Plan) -> Plan:
    """Return the plan without the servers that fail and the settings that the hosts refuse."""
    design, recipes = design_of(plan), plan.recipes

    def probe(server: str) -> tuple[Capabilities, str | None]:
        hosts.progress("Trying each step once, to see what the hosts can take")
        probed = hosts.probe("server", tried := design.to_probe(recipes[server]))
        return Capabilities(tried, probed), probed.no_profiles

    found, failed = _with_each_server(hosts, plan, probe)
    (_, no_profiles), *_ = found.values()
    client = hosts.probe_clients(design.asked_of_client())
    design = design_of(plan.having(failed=failed, client=client, no_profiles=no_profiles))
    return design.resolved({server: each for server, (each, _) in found.items()}, recipes)


def _with_each_server(
    hosts: Hosts, plan: Plan, action: Callable[[str], Result]
) -> tuple[dict[str, Result], dict[str, str]]:
    """Install each server, and act on it. One that fails is set aside, and the rest go on."""
    results = {}
    failed = {}
    servers = list(plan.recipes)
    for number, server in enumerate(servers, 1):
        if len(servers) > 1:
            hosts.progress(f"Server {number}/{len(servers)}: {server}")
        try:
            hosts.install(plan.variants_of(server)[0])
            results[server] = action(server)
        except ServerFailed as error:
            if len(servers) == 1:
                raise
            failed[server] = error.cause
            hosts.progress(f"{error}\n{server} is left out.")
    if not results:
        raise ServerFailed("No server could be started. Mend the faults above, and run again.")
    return results, failed


def _require_time_to_build(hosts: Hosts, plan: Plan) -> None:
    batches = design_of(plan).batches()
    recipes = [r for r in plan.recipes.values() if r.digest]
    needed = Estimate.in_lab(plan, hosts.lab).least_seconds(batches, len(recipes))
    # Asking costs a call for each server, so it waits until the answer matters.
    if recipes and needed > seconds_left(hosts.lab):
        built = [hosts.call("server", HasServer(recipe=each)).built for each in recipes]
        require_time(plan, hosts.lab, batches, built.count(False))
