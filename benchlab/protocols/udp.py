"""UDP transactions. Loss is one of their results."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from benchlab.agents import Json
from benchlab.protocols.base import Protocol

FRAMING_BYTES = 8 + 20 + 18 + 20
"""UDP, IPv4, Ethernet with its checksum, and the preamble and gap."""
SHORTEST_FRAME_BYTES = 84
DROPPED = re.compile(r"dropped_(\w+)_per_second")
ALLOWANCES = tuple(f"{name}_allowance_exceeded" for name in ("pps", "bw_in", "bw_out"))
"""These count the packets that EC2 queued as well as those that it dropped."""


def bits_on_link(datagram_bytes: int) -> int:
    return 8 * max(datagram_bytes + FRAMING_BYTES, SHORTEST_FRAME_BYTES)


class Udp(Protocol):
    noun = "transaction"
    reports_drops = True
    headings: Mapping[str, str] = {
        "requests_per_second": "Trans/s",
        "requests_per_cpu_second": "Trans/CPU-s",
        "requests_per_server_cpu_second": "Trans/server CPU-s",
    }

    def figures(self, answers: Mapping[str, Json], cores: Mapping[str, float]) -> Json:
        load = answers["client"]["load"]
        seconds, drops = load["duration_seconds"], {}
        for role, answer in answers.items():
            counters = answer["counters"]
            found = (DROPPED.fullmatch(name) for name in counters)
            drops[role] = {name[1]: counters[name[0]] * seconds for name in found if name}
            drops[role]["allowance"] = sum(counters.get(name, 0) for name in ALLOWANCES)
        return {
            "datagrams": load["datagrams"],
            "drops": {role: {k: round(n) for k, n in at.items()} for role, at in drops.items()},
            "spread": answers["server"]["spread"],
        }

    def summarize(self, trials: Sequence[Json]) -> Json:
        """Counts are pooled, since a median would hide the one trial that lost much."""
        counts = _totals(trial["datagrams"] for trial in trials)
        drops = {role: _totals(t["drops"][role] for t in trials) for role in trials[0]["drops"]}
        spreads = {key: _totals(t["spread"][key] for t in trials) for key in trials[0]["spread"]}
        loss = {kind: counts[kind] for kind in ("lost", "late", "duplicate")}
        return {
            "loss": _over(loss, counts["sent"]),
            "drops": {role: _over(at, counts["sent"]) for role, at in drops.items()},
            "spread": {key: _over(shares, len(trials)) for key, shares in spreads.items()},
        }

    def warnings(self, load: Json) -> Iterator[str]:
        # A lost request is in flight for a time that no latency shows.
        if not load["datagrams"]["lost"] + load["datagrams"]["late"]:
            yield from super().warnings(load | {"requests_in_flight": load["connections"]})

    def gbps_on_link(self, load: Json) -> float:
        return float(load["requests_per_second"] * bits_on_link(load["datagrams"]["size"]) / 1e9)

    def in_brief(self, trial: Json) -> str:
        counts = trial["datagrams"]
        return f"{super().in_brief(trial)}, {counts['lost'] / counts['sent']:.2%} lost"


def _totals(tables: Iterable[Json]) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for table in tables:
        for key, value in table.items():
            totals[key] += value
    return totals


def _over(table: Mapping[str, float], whole: float) -> dict[str, float]:
    return {key: value / whole for key, value in table.items()}
