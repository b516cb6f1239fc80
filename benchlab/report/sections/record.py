"""The figures behind the answer: latency, CPU, every trial, the hosts and the commands."""

from collections.abc import Iterator

from benchlab.analysis.circumstances import flattened
from benchlab.analysis.summary import Summary
from benchlab.findings import sentences
from benchlab.model.metrics import P99, Metric
from benchlab.model.run import Manifest
from benchlab.model.trial import Effect, Trial
from benchlab.report.document import Block, Section, Table, Text, appendix
from benchlab.report.sections.rows import rate_cells
from benchlab.report.sections.variants import settings_text
from benchlab.report.words import at_least, short, trial_outcome, whole

PERCENTILES = {
    "Mean": "mean",
    "p50": "p50",
    "p90": "p90",
    "p99": "p99",
    "p99.99": "p99_99",
    "Max": "max",
}
CORES = {"Server cores": "process_cores", "Stolen cores": "steal_cores", "SSM cores": "ssm_cores"}
EVENTS = {
    "Interrupts/s": "interrupts_per_second",
    "Switches/s": "context_switches_per_second",
    "Packets in/s": "packets_received_per_second",
    "Packets out/s": "packets_sent_per_second",
}
MOST_TRIALS_UNFOLDED = 30


def figures(summary: Summary) -> Iterator[Section]:
    manifest, latencies, costs = summary.manifest, [], []
    for name, sample in ((name, each) for name, each in summary.samples.items() if each.trials):
        latency, server = sample.latency, sample.readings("server")
        latencies.append(
            {"Configuration": name} | {k: whole(latency[v]) for k, v in PERCENTILES.items()}
        )
        costs.append(
            {"Configuration": name}
            | {
                f"{k.capitalize()} µs per {manifest.protocol.noun}": short(v)
                for k, v in sample.cpu_us_per_request.items()
            }
            | {heading: f"{server[key]:.2f}" for heading, key in CORES.items()}
            | {heading: whole(server.get(key)) for heading, key in EVENTS.items()}
        )
    note = "In µs, in the trials that confirmed each rate."
    if not summary.capacities:
        note = (
            "In µs. Each connection waits for a reply before it asks again, so latency falls as "
            "the rate rises, and says little about a lighter load."
        )
    yield appendix("Latency", note, Table(latencies))
    note = "CPU is each whole host's. The rest is the server's."
    if manifest.lab.shares_machine:
        note = (
            "CPU is each process's own, with its softirqs. Interrupts, context switches and steal "
            "are the whole machine's."
        )
    yield appendix("CPU", note, Table(costs))


def record(summary: Summary) -> Section:
    manifest, trials = summary.manifest, summary.run.trials
    rejected = sum(not each.valid for each in trials)
    tones = [_tone(summary, each) for each in trials]
    table = Table([_trial_cells(manifest, each) for each in trials], ["Notes"], tones)
    note = (
        f"{len(trials):,} of {short(manifest.duration_seconds)} s, each on a server started afresh "
        f"and warmed up for at least {short(manifest.warmup_seconds)} s; {rejected:,} rejected"
    )
    is_open = rejected and len(trials) < MOST_TRIALS_UNFOLDED
    return appendix(
        "The record",
        "",
        Section("Every trial", [table], note, fold="open" if is_open else "closed"),
        _hosts(manifest),
        Text("To repeat it:"),
        Text("\n".join(manifest.commands), "code"),
        Text(
            f"benchlab {manifest.benchlab}, seed {manifest.seed}. benchlab report DIR with --csv "
            "or --json gives the trials.",
            "quiet",
        ),
    )


def _tone(summary: Summary, trial: Trial) -> str:
    if not trial.valid:
        return "rejected"
    search = summary.capacities.get(trial.variant)
    return "proof" if search and trial in search.proof else "missed" if trial.missed else ""


def _trial_cells(manifest: Manifest, trial: Trial) -> dict[str, str]:
    def value_of(metric: Metric) -> float | None:
        return metric.of(trial) if trial.cpu_us_per_request else None

    timeouts = trial.errors.get("timeout")
    p99 = P99.of(trial)
    has_timed_out = manifest.capacity and (p99 or 0) >= manifest.capacity.timeout_us
    notes = [trial_outcome(trial), *sentences([trial], Effect.limit, Effect.warning)]
    return (
        {"Configuration": trial.variant, "Round": str(trial.round)}
        | {"Phase": trial.phase or "", "Asked": whole(trial.rate)}
        | rate_cells(manifest, value_of, trial.found(Effect.limit))
        | {"p50 µs": whole(trial.p50_us), "p99 µs": at_least(whole(p99), has_timed_out)}
        | {"Timeouts": whole(timeouts or None), "Notes": "; ".join(filter(None, notes))}
    )


def _hosts(manifest: Manifest) -> Section:
    host, rental = manifest.hosts["server"], manifest.lab.rental
    server, client = (
        dict(flattened(manifest.hosts[role].model_dump())) for role in ("server", "client")
    )
    rows = []
    for key in server | client:
        name = key.replace("_", " ").replace(".", ": ", 1)
        own = str(server.get(key, ""))
        other = "" if server.get(key) == client.get(key) else str(client.get(key, "none"))
        rows.append({"": name, "Server": own, "Client, if it differs": other})
    blocks: list[Block] = [
        Text("As they were when the run began.", "quiet"),
        Table(rows, ["Server", "Client, if it differs"]),
        Text("In every trial the client had:"),
        Text(settings_text(manifest.client) or "no tuning", "code"),
    ]
    kind = rental.server_type if rental else host.cpu_model or host.architecture
    return Section(
        "The hosts", blocks, f"{kind}, {host.cpus} CPUs, Linux {host.kernel}", fold="closed"
    )
