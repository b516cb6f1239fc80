"""Starts a run, or goes on with one."""

import uuid
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from benchlab.analysis.summary import Summary
from benchlab.calls import HasServer
from benchlab.designs import design_of
from benchlab.designs.capabilities import Capabilities
from benchlab.designs.placement import with_cpus_apart
from benchlab.errors import BadInput, ServerFailed
from benchlab.experiments.needs import remedy
from benchlab.model.plan import Plan
from benchlab.model.run import Invocation, Manifest, Run
from benchlab.report.words import method_in_brief
from benchlab.runner.estimate import Estimate, require_time, seconds_left
from benchlab.runner.hosts import Hosts, hold_hosts
from benchlab.runner.loop import Runner
from benchlab.runner.manifest import manifest_of, shortfalls_of
from benchlab.runner.method import with_method
from benchlab.runner.try_out import try_slices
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
    asked, plan = plan, foreseen(plan, lab)
    run_id = uuid.uuid4().hex
    if (connections := min(each.load.connections for each in plan.variants)) < len(lab.clients):
        raise BadInput(
            f"{len(lab.clients)} clients cannot share the experiment's {connections} connections.\n"
            "Raise load.connections, or use fewer clients."
        )
    if 0 < (plan.fixed_rate or 0) < len(lab.clients):
        raise BadInput(f"{len(lab.clients)} clients cannot share that rate.\nRaise --rate.")
    require_time(plan, lab, design_of(plan).batches())
    assert plan.duration_seconds
    with hold_hosts(lab, run_id, plan.duration_seconds, progress, take_over=take_over) as hosts:
        if lacking := shortfalls_of(plan, hosts):
            progress("\n".join([*lacking, remedy(plan.experiment.needs)]))
        _require_time_to_build(hosts, plan)
        resolved = resolve(hosts, design_of(asked).in_lab(lab))
        plan = choose_method(hosts, resolved, asked.duration_seconds)
        if any(recipe.digest for recipe in plan.recipes.values()):  # A build takes any time.
            require_time(plan, lab, design_of(plan).batches())
        folder.begin(manifest := manifest_of(run_id, hosts, plan, invocation))
        if plan.margins:  # A diff runs in a checkout, whose status it must leave as it is.
            folder.write(".gitignore", "*\n")
        Runner(hosts, Run(manifest), folder).run()
    folder.end()


def foreseen(asked: Plan, lab: Lab) -> Plan:
    """Return the plan as it will be if the hosts take every step, and slices suit its servers."""
    plan = design_of(asked).in_lab(lab)
    return (
        with_method(plan.having(duration_seconds=asked.duration_seconds), lab)
        if plan.rounds
        else plan
    )


def choose_method(hosts: Hosts, resolved: Plan, duration_asked: float | None) -> Plan:
    if not resolved.rounds:
        return resolved
    asked = with_cpus_apart(resolved, hosts.lab.cpus).having(duration_seconds=duration_asked)
    plan = with_method(asked, hosts.lab)
    if slicing := plan.slicing:
        hosts.progress("Trying whether the servers can run side by side")
        found = try_slices(hosts, plan)
        if isinstance(found, str):
            plan = with_method(asked.having(whole_trials=found), hosts.lab)
        else:
            plan = plan.having(slicing=slicing.having(most_at_once=found))
    hosts.progress(method_in_brief(plan))
    return plan


def resume(
    lab: Lab, manifest: Manifest, folder: RunFolder, progress: Progress, *, take_over: bool = False
) -> None:
    """`manifest` is the folder's, with its recipes in full."""
    run = folder.read()
    design_of(manifest).in_lab(lab)  # For its refusal: the same hosts have the same addresses.
    if manifest.cpus and manifest.cpus != lab.cpus:
        raise BadInput("The run began on other CPUs of this machine.\nStart a new run.")
    if (had := len(manifest.hosts) - 1) != len(lab.clients):
        raise BadInput(
            f"The run began with clients={had}, and this lab has {len(lab.clients)}.\n"
            "Give it the same number, or start a new run."
        )
    require_time(manifest, lab, Summary(run).progress.to_do)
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
    return not Summary(folder.read()).progress.to_do and folder.has_ended()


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
            for variant in (each for each in plan.builds if each.server == server):
                hosts.install(variant)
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
    recipes = [each.recipe for each in plan.builds if each.recipe.digest]
    needed = Estimate.in_lab(plan, hosts.lab).least_seconds(batches, len(recipes))
    # Asking costs a call for each server, so it waits until the answer matters.
    if recipes and needed > seconds_left(hosts.lab):
        built = [hosts.call("server", HasServer(recipe=each)).built for each in recipes]
        require_time(plan, hosts.lab, batches, built.count(False))
