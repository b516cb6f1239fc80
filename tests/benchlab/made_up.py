"""Made-up plans, replies and runs, which go through the real designs, rules and analysis."""

from functools import cache

from benchlab.analysis.summary import Summary
from benchlab.calls import Outcome, Played, Probed
from benchlab.designs import design_of
from benchlab.designs.capabilities import Capabilities
from benchlab.designs.ladder import Ablation, Ladder
from benchlab.designs.schedule import ScheduledTrial
from benchlab.experiments import load_experiment
from benchlab.model.readings import HostFacts
from benchlab.model.run import FORMAT, Link, Run
from benchlab.report.data import summary_json
from benchlab.report.html import as_html
from benchlab.report.run import run_document
from benchlab.report.terminal import as_text
from benchlab.runner.record import record_trial
from benchlab.store.folder import RunFolder
from benchlab.store.lines import trial_json
from tests.benchlab.stored import FORMAT_1


@cache
def stored_run():
    return RunFolder(FORMAT_1).read()


def make_plan(experiment, baseline=None, *, rounds=8, ablate=False, slices=False, **options):
    design = Ablation if ablate else Ladder
    plan = design.plan_for(experiment, baseline=baseline, rounds=rounds, **options)
    return plan if slices else plan.having(whole_trials="the test asks for them")


def probed(plan, outcome_of, untouched=()):
    """Return the plan for a host that answers each setting's name and value with an Outcome."""
    design, hosts = design_of(plan), {}
    for server, recipe in plan.recipes.items():
        tried = design.to_probe(recipe)
        found = [
            {k: Outcome(**outcome_of(k, v)) for k, v in each.settings.items()} for each in tried
        ]
        hosts[server] = Capabilities(tried, Probed(untouched=dict(untouched), tried=found))
    return design.resolved(hosts, plan.recipes)


@cache
def _usual_plan():
    return make_plan(load_experiment("http"), "stock", steps=[])


def manifest_for(
    plan=None, *, shares_machine=False, softirq_is_apart=False, link_gbps=None, **more
):
    """Separate hosts, on which the rate leads."""
    plan, stored = plan or _usual_plan(), stored_run().manifest
    return stored.having(
        **dict(plan) | {"duration_seconds": 5, "metric": plan.protocol.rate.key} | more,
        format=FORMAT,
        lab=stored.lab.having(shares_machine=shares_machine, caveat=""),
        link=link_gbps and Link(gbps=link_gbps, source="a guess"),
        hosts={k: v.having(softirq_is_apart=softirq_is_apart) for k, v in stored.hosts.items()},
    )


def side(cores, cpus, **differences):
    cpu = {"process_cores": cores, "host_cores": cores, "cpus": cpus, "busiest_cpu": 1.0}
    cpu |= {"steal_cores": 0, "softirq_cores": 0.5, "ssm_cores": 0}
    events = ("packets_received", "packets_sent", "interrupts", "context_switches")
    counters = {f"{name}_per_second": 1000 for name in events}
    cpu |= differences.pop("cpu", {})
    cpu.setdefault("awake_cores", cpu["host_cores"])
    counters |= differences.pop("counters", {})
    return Played(cpu=cpu, counters=counters, **differences)


def load_report(achieved, **load):
    figures = ("mean", "stdev", "min", "max", "p50", "p90", "p99", "p99_9", "p99_99")
    report = {"requests": round(5 * achieved), "requests_per_second": achieved}
    report |= {"latency_us": dict.fromkeys(figures, 256e6 / (achieved or 1))}
    report |= {"threads": 16, "connections": 256, "duration_seconds": 5, "engine": "uring"}
    report |= {"latency_histogram_us": [], "requests_in_flight": load.get("connections", 256)}
    return report | load | {"errors": {"timeout": 0} | load.get("errors", {})}


def answers(achieved=600.0, server=(), client=(), **load):
    """What two agents say about a good trial."""
    return {
        "server": side(1.0, 4, **dict(server)),
        "client": side(0.5, 16, load=load_report(achieved, **load), **dict(client)),
    }


def trial(given, number=1, configuration="baseline", manifest=None, **scheduled):
    manifest = manifest or manifest_for()
    variant = manifest.variants[0].model_copy(update={"name": configuration})
    variant = next((each for each in manifest.variants if each.id == configuration), variant)
    return record_trial(ScheduledTrial(number, variant, **scheduled), given, manifest)


def line(given, plan=None, configuration="baseline", **lab):
    """Return the trial as its line in trials.jsonl has it."""
    manifest = manifest_for(plan, **lab)
    return trial_json(trial(given, 1, configuration, manifest), manifest)


def with_rates(plain, rate, per_cpu_second, **fields):
    """Return a copy of the trial, with the same work per CPU-second on the server and on both."""
    cost = {"server": 1e6 / per_cpu_second, "client": 1e-12}
    return plain.having(requests_per_second=rate, cpu_us_per_request=cost, **fields)


def summary_of(manifest, trials):
    return Summary(Run(manifest, trials))


def data_of(run):
    return summary_json(Summary(run))


def text_of(run):
    return " ".join(as_text(run_document(Summary(run))).split())


def page_of(run):
    return as_html(run_document(Summary(run)))


def host_like(facts):
    """Return a stored host's facts, with these in place of its own."""
    usual = stored_run().manifest.hosts["server"].model_dump()
    interface = usual["interface"] | facts.get("interface", {})
    return HostFacts.model_validate(usual | facts | {"interface": interface})
