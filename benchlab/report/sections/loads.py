"""The tables that only datagrams or large files have."""

from collections.abc import Iterator, Mapping
from statistics import median

from benchlab.analysis.samples import Sample
from benchlab.analysis.summary import Summary
from benchlab.model.metrics import GBPS, RATE
from benchlab.model.protocols import bits_on_link
from benchlab.model.run import Manifest
from benchlab.report.document import Column, Section, Strips, Table
from benchlab.report.sections.rows import gain_cells
from benchlab.report.words import capitalized, percent, short, whole

PLACES = {
    "allowance": "EC2 allowance (or delayed there)",
    "nic_receive": "receive ring",
    "backlog": "CPU backlog",
    "socket_receive": "socket buffer",
    "no_socket": "closed port",
    "checksum": "checksum",
    "qdisc": "qdisc",
    "nic_send": "send ring",
}
STRIPS = {
    "queue_packets": "Packets by queue",
    "cpu_packets": "Packets by CPU",
    "cpu_busy": "Time by CPU",
}
IDLE, SATURATED = 0.1, 0.9
LEAST_EXPLAINED = 0.8
"""Of the loss. The counters' window is not quite twrk's."""
LEAST_NAMED = 0.02
"""Of all drops."""


def link_sentence(manifest: Manifest, capacity: str = "") -> str:
    if not (link := manifest.link):
        return "This lab's link has no stated speed, so no share of it is shown."
    return f"The link's limit is {link.gbps:g} Gbps{capacity}: {link.source}."


def details(summary: Summary, server: str) -> Iterator[Section]:
    own = {each.id: summary.samples[each.id] for each in summary.manifest.variants_of(server)}
    if with_datagrams := {name: each for name, each in own.items() if each.loss}:
        yield _loss(summary.manifest, with_datagrams)
        yield _spread(summary.manifest, {name: s.spread for name, s in with_datagrams.items()})
    if summary.manifest.rate is GBPS and (measured := {k: s for k, s in own.items() if s.trials}):
        yield _bandwidth(summary, measured)


def _bandwidth(summary: Summary, samples: Mapping[str, Sample]) -> Section:
    link, readings = summary.manifest.link, {k: s.readings("server") for k, s in samples.items()}
    ceiling = median(
        [each["copy_gbps"] for each in readings.values() if each.get("copy_gbps")] or [0]
    )
    note = link_sentence(summary.manifest)
    if ceiling:
        note += (
            f" The server's CPUs together copied memory at {short(ceiling)} Gbps. That is the "
            "ceiling for one copy of each byte, and user-space TLS makes about three."
        )
    # In an ablation many steps end in one variant, so no one change is that row's.
    own = (r for r in summary.results if r.contrast.kind != "total" and not r.contrast.removes)
    changes, rows = {each.contrast.after: each.gains.get(GBPS) for each in own}, []
    for name, sample in samples.items():
        gbps = sample.average(GBPS) or 0
        rows.append(
            {
                "Configuration": name,
                "Gbps": short(gbps),
                **gain_cells(changes.get(name), "Change"),
                "Of the link": percent(gbps / link.gbps if link else None),
                "Of the ceiling": percent(gbps / ceiling if ceiling else None),
                "From disk, Gbps": short(readings[name].get("disk_bytes_per_second", 0) * 8e-9),
                "kTLS sessions": whole(readings[name].get("ktls_sessions")),
                "Held back": "; ".join(sample.limits),
            }
        )
    return Section("The link and memory", [Table(rows, ["Held back"])], note)


def _loss(manifest: Manifest, samples: Mapping[str, Sample]) -> Section:
    size, link = manifest.experiment.load.datagram_bytes, manifest.link
    limit = link.gbps * 1e9 / bits_on_link(size) if link else None
    capacity = f", or {whole(limit)} transactions per second with Ethernet's framing"
    note = (
        f"{link_sentence(manifest, capacity)} Loss and drops are shares of the requests sent. "
        "Loss is twrk's count, and drops are the kernel's."
    )
    rows = [
        {"Configuration": name, "Trans/s": whole(each.average(RATE))}
        | {"Of the link": percent(limit and (each.average(RATE) or 0) / limit)}
        | {kind.capitalize(): percent(share) for kind, share in each.loss.items()}
        | {"Dropped at": _dropped_at(each)}
        for name, each in samples.items()
    ]
    return Section("The link and loss", [Table(rows, ["Dropped at"])], note)


def _dropped_at(sample: Sample) -> str:
    drops = {f"{role}'s {PLACES[p]}": n for role, at in sample.drops.items() for p, n in at.items()}
    counted, lost = sum(drops.values()), sample.loss["lost"]
    if counted < LEAST_EXPLAINED * lost:
        drops["no counter (a firewall or the network)"] = lost - counted
    named = [place for place in drops if drops[place] > LEAST_NAMED * max(counted, lost)]
    return ", ".join(f"{p} {percent(drops[p])}" for p in sorted(named, key=lambda p: -drops[p]))


def _spread(
    manifest: Manifest, spreads: Mapping[str, Mapping[str, Mapping[str, float]]]
) -> Section:
    note = (
        f"On the server. A CPU is idle below {IDLE:.0%} and saturated above {SATURATED:.0%}. "
        "Saturated CPUs with a low rate point to a lock; the flame graph names it."
    )
    if manifest.lab.shares_machine:
        note += " Here the client uses the same CPUs, and is counted with it."

    def count(shares: Mapping[str, float], low: float, high: float = 2) -> str:
        found = sum(low <= each < high for each in shares.values())
        return f"{found} of {len(shares)}" if shares else ""

    rows, strips = [], {}
    numbers = {
        k: sorted({n for each in spreads.values() for n in each[k]}, key=int) for k in STRIPS
    }
    for name, spread in spreads.items():
        row = {"Configuration": name}
        for what, shares in (("queue", spread["queue_packets"]), ("CPU", spread["cpu_packets"])):
            # A stray ARP packet is no share of the load.
            row[f"{capitalized(what)}s receiving"] = count(shares, IDLE / max(len(shares), 1))
            row[f"Fullest {what}"] = percent(max(shares.values(), default=None))
        row["Idle CPUs"] = count(spread["cpu_busy"], 0, IDLE)
        rows.append(row | {"Saturated CPUs": count(spread["cpu_busy"], SATURATED)})
        strips[name] = {
            STRIPS[k]: [_column(spread, k, n) for n in numbers[k]] for k in STRIPS if numbers[k]
        }
    return Section("Spread over queues and CPUs", [Table(rows), Strips(strips)], note)


def _column(spread: Mapping[str, Mapping[str, float]], key: str, number: str) -> Column | None:
    if (share := spread[key].get(number)) is None:  # The CPU was offline.
        return None
    label = f"{STRIPS[key].split()[-1]} {number}: {share:.1%}"
    if key != "cpu_busy":
        return Column(label, share / (max(spread[key].values()) or 1), 0)
    softirq = spread["cpu_softirq"][number]
    return Column(f"{label}, {softirq:.1%} in softirq", min(share, 1), min(softirq, 1))
