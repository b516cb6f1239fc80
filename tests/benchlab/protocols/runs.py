"""Made-up runs of the udp and tls experiments, through the real rules."""

from benchlab.analysis.summary import Summary
from benchlab.experiments import load_experiment
from benchlab.model.run import Run
from benchlab.report.sections.loads import details
from tests.benchlab.made_up import answers, make_plan, manifest_for, trial

SECONDS = 5


def udp_answers(rate, lost=0, dropped=(), busy=(1, 1, 1, 1), **more):
    answered = round(rate * SECONDS)
    counts = {"size": 100, "sent": answered + lost, "answered": answered, "lost": lost}
    shares = {str(n): each / sum(busy) for n, each in enumerate(busy)}
    spread = {"queue_packets": shares, "cpu_packets": shares}
    spread["cpu_busy"] = {str(n): each for n, each in enumerate(busy)}
    spread["cpu_softirq"] = {str(n): each / 2 for n, each in enumerate(busy)}
    counters = {f"dropped_{at}_per_second": n / SECONDS for at, n in dict(dropped).items()}
    server = {"spread": spread, "counters": counters}
    return answers(rate, server, datagrams=counts | {"late": 0, "duplicate": 0}, **more)


def run_of(name, given, link_gbps=10, rounds=5):
    """`given` has each configuration's answers, as a function of the round's number."""
    steps = [step for step in given if step not in ("baseline", "control")]
    plan = make_plan(load_experiment(name), rounds=rounds, steps=steps)
    lead = plan.protocol.per_server_cpu if plan.protocol.judges_cost else plan.protocol.rate
    manifest = manifest_for(plan, link_gbps=link_gbps, metric=lead.key)
    trials = [
        trial(make(number), number, configuration, manifest)
        for configuration, make in ({"control": given["baseline"]} | given).items()
        for number in range(1, rounds + 1)
    ]
    return Run(manifest, trials)


def section(run, title):
    server = run.manifest.server_names[0]
    (found,) = (each for each in details(Summary(run), server) if title in each.title)
    return found


def cells(run, title):
    return {row["Configuration"]: row for row in section(run, title).blocks[0].rows}
