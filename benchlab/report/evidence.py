"""Signs, apart from the rate, that a step did what it says."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from benchlab.agents import Json
from benchlab.report.words import short

COUNTERS = {
    "process_cores": "Cores that the server kept busy",
    "host_cores": "Cores busy on the host",
    "softirq_cores": "Cores busy with softirqs",
    "cpus": "CPUs online",
    "dropped_socket_receive_per_second": "Packets dropped at a full socket, a second",
    "interrupts_per_second": "Interrupts per second",
    "context_switches_per_second": "Context switches per second",
    "packets_received_per_second": "Packets received a second",
    "packets_sent_per_second": "Packets sent a second",
    "transmit_drops_per_second": "Outgoing packets dropped per second",
    "cpu_vulnerabilities": "CPU vulnerabilities left open",
}
MOST_MOVERS = 3
LEAST_MOVE = 0.01


@dataclass(frozen=True)
class Sign:
    what: str
    before: str
    after: str
    frame: str = ""


class Profile:
    def __init__(self, folded: str) -> None:
        self._stacks = [
            (stack.replace("_[k]", "").split(";")[1:], int(count))
            for stack, _, count in (line.rpartition(" ") for line in folded.splitlines())
            if count.isdecimal()
        ]
        self.samples = sum(count for _, count in self._stacks)
        self.has_kernel = "_[k]" in folded

    def share(self, pattern: str) -> float:
        """Of the samples in a matching function or anything that it calls."""
        names = {name for name in self._names if fnmatchcase(name, pattern)}
        return sum(n for frames, n in self._stacks if not names.isdisjoint(frames)) / self.samples

    @cached_property
    def own_samples(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for frames, count in self._stacks:
            counts[frames[-1] if frames else ""] += count
        return counts

    @cached_property
    def _names(self) -> set[str]:
        return {name for frames, _ in self._stacks for name in frames}


def signs(
    step: Json, sides: Sequence[str], figures: Mapping[str, Json], profiles: Mapping[str, Profile]
) -> list[Sign]:
    """`sides` names the configurations before and after."""
    found = []
    if all(side in profiles for side in sides):
        before, after = (profiles[side] for side in sides)
        for pattern in step["frames"]:
            shares = before.share(pattern), after.share(pattern)
            if any(shares):
                found.append(_share_sign("Samples in and below", pattern, shares))
        found += _movers(before, after)
    for name in step["counters"]:
        values = [figures[side]["server"].get(name) for side in sides]
        if None not in values:
            found.append(
                Sign(COUNTERS.get(name, name.replace("_", " ").capitalize()), *map(short, values))
            )
    return found


def _movers(before: Profile, after: Profile) -> list[Sign]:
    """The functions whose own share changed most, for a step that names none or names wrongly."""
    shares = {
        name: (before.own_samples[name] / before.samples, after.own_samples[name] / after.samples)
        for name in sorted(before.own_samples | after.own_samples)
    }
    moves = {name: abs(new - old) for name, (old, new) in shares.items()}
    names = sorted(moves, key=lambda name: -moves[name])[:MOST_MOVERS]
    return [
        _share_sign("Samples in", name, shares[name]) for name in names if moves[name] >= LEAST_MOVE
    ]


def _share_sign(what: str, frame: str, shares: tuple[float, float]) -> Sign:
    return Sign(what, f"{shares[0]:.1%}", f"{shares[1]:.1%}", frame)
