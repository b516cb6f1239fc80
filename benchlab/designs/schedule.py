"""Trials that are yet to be made, in batches that share a boot."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from benchlab.model.plan import CONTROL, Plan, Variant


@dataclass(frozen=True)
class ScheduledTrial:
    round: int
    variant: Variant
    is_profile: bool = False
    """Profiles are trials of their own, since sampling costs CPU."""
    rate: int | None = None
    """In requests per second. With none, the load is a closed loop."""
    phase: str | None = None
    """Its part in a search, which may overload the server on purpose."""


@dataclass(frozen=True)
class Batch:
    trials: Sequence[ScheduledTrial]
    needs_own_boot: bool = False
    """Boots differ from each other, so where they are compared, two rounds must not share one."""

    @property
    def round(self) -> int:
        return self.trials[0].round

    def calls(self, plan: Plan) -> list[list[ScheduledTrial]]:
        """Group the trials that alternate in slices. A whole trial or a profile stands alone."""
        if not (slicing := plan.slicing):
            return [[each] for each in self.trials]
        groups: dict[object, list[ScheduledTrial]] = {}
        for each in self.trials:
            variant = each.variant
            fixed = frozenset(
                pair for pair in variant.tunings.items() if pair[0] not in slicing.live
            )
            key = variant.id if each.is_profile else (fixed, variant.on_all_cpus)
            groups.setdefault(key, []).append(each)
        # Neighbours differ by one step, so a switch is quick, and they meet the same noise.
        place = {v.id: (v.server, v.name != CONTROL, i) for i, v in enumerate(plan.variants)}
        ordered = (sorted(group, key=lambda t: place[t.variant.id]) for group in groups.values())
        # A variant that follows another loads that one's server, and so needs no room.
        size = slicing.most_at_once + sum(bool(each.variant.follows) for each in self.trials)
        return [group[i : i + size] for group in ordered for i in range(0, len(group), size)]

    def takes_a_boot(self, previous: "Batch | None") -> bool:
        if previous is None or self.needs_own_boot:
            return True
        before, now = (each.trials[0].variant.boot_parameters for each in (previous, self))
        return before != now


def boot_groups(variants: Iterable[Variant]) -> list[list[Variant]]:
    """Group the variants that have the same kernel parameters."""
    groups: dict[frozenset[tuple[str, object]], list[Variant]] = {}
    for each in variants:
        groups.setdefault(frozenset(each.boot_parameters.items()), []).append(each)
    return list(groups.values())


def most_reboots(batches: Sequence[Batch]) -> int:
    """The last one puts the server back. A lab may have booted into parameters of its own."""
    return sum(map(Batch.takes_a_boot, batches, [None, *batches])) + 1
