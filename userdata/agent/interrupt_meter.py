"""Which CPUs took the interface's interrupts during a trial, and which should have."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from agent import cpus
from agent.errors import AgentError
from agent.interrupts import effective_cpus, interrupt_counts
from agent.machine import Machine
from agent.messages import TrialResult
from agent.tunings.locality import IrqAffinity
from agent.tunings.originals import Originals

MOST_STRAYS, MOST_STRAY_SHARE = 2, 0.01
"""An interrupt that was idle in the warm-up arrives once more on its old CPU."""


class InterruptMeter:
    """Adds up the stretches between each start and stop. It starts no program."""

    def __init__(
        self, affinity: IrqAffinity, queues: Mapping[str, int], expected: Mapping[str, str]
    ) -> None:
        self._affinity, self._queues, self._expected = affinity, queues, expected
        self._start: dict[str, dict[str, int]] = {}
        self._taken: dict[str, Counter[str]] = {}

    def another(self) -> InterruptMeter:
        return InterruptMeter(self._affinity, self._queues, self._expected)

    def start(self) -> None:
        if self._queues:
            self._start = interrupt_counts(self._affinity.machine, self._queues)

    def stop(self) -> None:
        if self._start:
            end = interrupt_counts(self._affinity.machine, self._start)
            for irq in end:
                taken = Counter(end[irq]) - Counter(self._start[irq])
                self._taken.setdefault(irq, Counter()).update(taken)

    def read(self) -> TrialResult:
        """Return each queue's counts by CPU, and the queues that were on the wrong CPU."""
        by_queue: dict[str, Counter[str]] = {}
        for irq, taken in self._taken.items():
            by_queue.setdefault(str(self._queues[irq]), Counter()).update(taken)
        masks = self._affinity.read() if self._expected else {}
        # A mask that irqbalance has rewritten is no longer the lab's to enforce.
        held = [irq for irq, mask in self._expected.items() if masks.get(irq) == mask]
        misplaced = sorted({self._queues[irq] for irq in held if self._has_strayed(irq)})
        return {"interrupts": by_queue, "misplaced_queues": misplaced}

    def _has_strayed(self, irq: str) -> bool:
        taken, allowed = self._taken.get(irq, Counter()), cpus.parse_list(self._expected[irq])
        strays = sum(count for cpu, count in taken.items() if int(cpu) not in allowed)
        return strays > max(MOST_STRAYS, MOST_STRAY_SHARE * sum(taken.values()))


@contextmanager
def metered_interrupts(machine: Machine, tunings: Mapping[str, Any]) -> Iterator[InterruptMeter]:
    """Around a load and its warm-up. With no interrupts, as on veth, it counts nothing."""
    affinity = IrqAffinity(machine, IrqAffinity.name)
    queues, masks = {}, {}
    with suppress(AgentError):
        affinity.check_allowed()
        queues = {str(irq): queue for irq, queue in affinity.nic.interrupts().items()}
        masks = affinity.read()
    is_pinned = affinity.name in tunings
    pins = {irq: mask for irq, mask in masks.items() if effective_cpus(machine, irq)}
    with nullcontext(pins) if is_pinned else _leading_back(affinity, masks) as expected:
        yield InterruptMeter(affinity, queues, expected)


@contextmanager
def _leading_back(affinity: IrqAffinity, masks: dict[str, str]) -> Iterator[dict[str, str]]:
    """A queue that was idle when its pinning was undone is still on that CPU until the load."""
    origins = affinity.displaced(masks) if masks else {}
    if not origins:
        yield {}
        return
    Originals(affinity.machine).keep(affinity.name, masks)  # In case this process is killed.
    try:
        affinity.write_masks(origins)
        yield origins
    finally:
        now = affinity.read()
        ours = {irq: masks[irq] for irq, origin in origins.items() if now.get(irq) == origin}
        affinity.restore({**now, **ours})
        Originals(affinity.machine).forget(affinity.name)
