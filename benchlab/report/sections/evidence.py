"""Signs, apart from the rate, that a step did what it says."""

from collections import Counter
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cached_property

from benchlab.experiments import Step
from benchlab.report.words import short

COUNTERS = {
    "process_cores": "Cores that the server kept busy",
    "host_cores": "Cores busy on the host",
    "softirq_cores": "Cores busy with softirqs",
    "cpus": "CPUs online",
    "dropped_socket_receive_per_second": "Packets dropped at a full socket per second",
    "interrupts_per_second": "Interrupts per second",
    "context_switches_per_second": "Context switches per second",
    "packets_received_per_second": "Packets received per second",
    "packets_sent_per_second": "Packets sent per second",
    "transmit_drops_per_second": "Outgoing packets dropped per second",
    "cpu_vulnerabilities": "CPU vulnerabilities left open",
}
MOST_MOVERS = 3
LEAST_MOVE = 0.01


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

    def callers(self, name: str) -> Counter[str]:
        """Return the samples in the function itself, by its caller."""
        counts: Counter[str] = Counter()
        for frames, count in self._stacks:
            if len(frames) > 1 and frames[-1] == name:
                counts[frames[-2]] += count
        return counts

    @cached_property
    def _names(self) -> set[str]:
        return {name for frames, _ in self._stacks for name in frames}


def in_profiles(step: Step, before: Profile, after: Profile) -> Iterator[tuple[str, str, str]]:
    """Yield what was counted, and its figures before and after the step."""
    for pattern in step.frames:
        if any(shares := (before.share(pattern), after.share(pattern))):
            yield f"Samples in and below {pattern}", f"{shares[0]:.1%}", f"{shares[1]:.1%}"
    # The functions whose own share changed most, for a step that names none or names wrongly.
    own = {
        name: (before.own_samples[name] / before.samples, after.own_samples[name] / after.samples)
        for name in sorted(before.own_samples | after.own_samples)
    }
    moves = {name: abs(new - old) for name, (old, new) in own.items()}
    for name in sorted(moves, key=lambda name: -moves[name])[:MOST_MOVERS]:
        if moves[name] >= LEAST_MOVE:
            yield f"Samples in {name}", f"{own[name][0]:.1%}", f"{own[name][1]:.1%}"


def in_counters(
    step: Step, before: Mapping[str, float], after: Mapping[str, float]
) -> Iterator[tuple[str, str, str]]:
    for name in (name for name in step.counters if name in before and name in after):
        what = COUNTERS.get(name, name.replace("_", " ").capitalize())
        yield what, short(before[name]), short(after[name])
