"""From slices to rates and paired ratios."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

Side = Literal["server", "client", "both"]


@dataclass(frozen=True)
class Slice:
    requests: float
    packets: int
    server_ns: int
    client_ns: int

    def rate(self, side: Side) -> float:
        """Requests per CPU-second of that side alone, or of both together."""
        spent = {"server": self.server_ns, "client": self.client_ns}
        return 1e9 * self.requests / (sum(spent.values()) if side == "both" else spent[side])


Repeat = Mapping[str, Sequence[Slice]]
"""Each contender's slices. Those at the same index are from the same round of turns."""


def median_rate(slices: Sequence[Slice], side: Side) -> float:
    return median(each.rate(side) for each in slices)


def paired_ratio(ours: Sequence[Slice], theirs: Sequence[Slice], side: Side) -> float:
    """Pairing cancels what slows a whole round, and the median drops what hits one slice."""
    return median(a.rate(side) / b.rate(side) for a, b in zip(ours, theirs, strict=True))


def packets_per_request(slices: Sequence[Slice]) -> float:
    return sum(each.packets for each in slices) / sum(each.requests for each in slices)
