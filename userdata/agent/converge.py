"""Brings a host to a set of tunings, and every other tuning back to what it was."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from agent.errors import AgentError, Unsupported
from agent.machine import Machine
from agent.tunings import find_tuning
from agent.tunings.base import Tuning
from agent.tunings.originals import Originals

APPLIED = "applied"
ALREADY = "already"
RESTORED = "restored"
WOULD_CHANGE = "would-change"
NEEDS_REBOOT = "needs-reboot"
UNSUPPORTED = "unsupported"
FAILED = "failed"


@dataclass(frozen=True)
class Outcome:
    name: str
    status: str
    detail: str


def converge(
    machine: Machine,
    wanted: Mapping[str, Any],
    *,
    preview: bool = False,
    spare_persistent: bool = False,
    only: Container[str] | None = None,
) -> list[Outcome]:
    """One tuning's failure does not stop the others. With `preview` nothing is written.

    With `only`, every other tuning is taken to be as it should, and is not even read.
    """
    originals = Originals(machine)
    to_set, held = (
        in_order(machine, [name for name in names if only is None or name in only])
        for names in (wanted, originals.states)
    )
    afresh = set() if preview else _to_set_afresh(held, to_set, wanted)
    to_restore = [each for each in held if each.name not in wanted or each.name in afresh]
    outcomes = []
    for tuning in [*reversed(to_restore), *to_set]:
        is_set = tuning in to_set
        only_look = preview or (spare_persistent and tuning.persistent)
        try:
            tuning.check_allowed()
            if is_set:
                status, detail = _set(tuning, wanted[tuning.name], originals, only_look)
            else:
                status, detail = _restore(tuning, originals, only_look)
        except (AgentError, OSError) as error:
            # What was changed once can be changed back, so a refused restore is a failure.
            excused = isinstance(error, Unsupported) and is_set
            status, detail = UNSUPPORTED if excused else FAILED, str(error)
        if tuning.name in afresh and status == RESTORED:
            continue
        status = APPLIED if tuning.name in afresh and status == ALREADY else status
        outcomes.append(Outcome(tuning.name, status, detail))
    return outcomes


def drifted(machine: Machine, wanted: Mapping[str, Any], before: list[Outcome]) -> list[str]:
    """The tunings that were in force and no longer are."""
    held = {each.name: wanted[each.name] for each in before if each.status in (APPLIED, ALREADY)}
    now = converge(machine, held, preview=True)
    return [each.name for each in now if each.name in held and each.status != ALREADY]


def readings(machine: Machine, names: Iterable[str]) -> dict[str, Any]:
    """Of those tunings that can be read, and that nothing moves unasked."""
    found = {}
    for tuning in (find_tuning(machine, name) for name in names):
        if not tuning.moves_by_itself:
            with suppress(AgentError, OSError):
                found[tuning.name] = tuning.read()
    return found


def moved(machine: Machine, before: Mapping[str, Any]) -> list[str]:
    """Return the tunings that no longer read as `readings` found them."""
    return sorted(name for name, now in readings(machine, before).items() if now != before[name])


def first_state(tuning: Tuning) -> Any:
    """What it is on the untouched host."""
    tuning.check_allowed()
    saved = Originals(tuning.machine).states
    return saved[tuning.name] if tuning.name in saved else tuning.read()


def in_order(machine: Machine, names: Iterable[str]) -> list[Tuning]:
    tunings = [find_tuning(machine, name) for name in names]
    return sorted(tunings, key=lambda tuning: (tuning.order, tuning.name))


def _to_set_afresh(held: list[Tuning], to_set: list[Tuning], wanted: Mapping[str, Any]) -> set[str]:
    """A state can be put back only with the interface, queues and CPUs that it was read with."""

    def will_change(is_of_kind: Callable[[Tuning], bool]) -> bool:
        found = any(is_of_kind(each) and each.name not in wanted for each in held)
        for tuning in filter(is_of_kind, to_set):
            # A copy, since a tuning remembers the interface that it has looked at.
            tuning = find_tuning(tuning.machine, tuning.name)
            with suppress(AgentError, OSError):  # Setting it will say why.
                found |= not tuning.matches(tuning.read(), tuning.target(wanted[tuning.name]))
        return found

    if will_change(lambda each: each.changes_interface):
        bound = [each for each in held if not each.persistent]
    elif will_change(lambda each: each.changes_cpus or each.changes_queues):
        bound = [
            each for each in held if each.changes_cpus or each.names_cpus or each.follows_queues
        ]
    else:
        bound = []
    return {each.name for each in bound} & set(wanted)


def _set(tuning: Tuning, value: Any, originals: Originals, preview: bool) -> tuple[str, str]:
    target, before = tuning.target(value), tuning.read()
    if tuning.persistent or not tuning.matches(before, target):
        tuning.check_possible(target)
    if tuning.matches(before, target):
        return _settled(tuning, before, ALREADY), tuning.show(before)
    if tuning.name not in originals.states:
        tuning.check_restorable(before)
    if preview:
        return WOULD_CHANGE, f"{tuning.show(before)} -> {tuning.show(target)}"
    originals.keep(tuning.name, tuning.to_keep(before))
    try:
        tuning.write(target)
        after = tuning.read()
        if not tuning.matches(after, target):
            raise tuning.not_taken(after, target)
    except AgentError:
        # Half a tuning, or an earlier value of it, would be measured under the wrong name.
        _restore(tuning, originals, preview=False)
        raise
    return _settled(tuning, after, APPLIED), f"{tuning.show(before)} -> {tuning.show(after)}"


def _settled(tuning: Tuning, state: Any, status: str) -> str:
    if tuning.awaits_reboot(state):
        return NEEDS_REBOOT
    tuning.check_effect(state)
    return status


def _restore(tuning: Tuning, originals: Originals, preview: bool) -> tuple[str, str]:
    original = originals.states[tuning.name]
    detail = tuning.show(original)
    if not tuning.is_restored(original):
        detail = f"{tuning.show(tuning.read())} -> {detail}"
        if preview:
            return WOULD_CHANGE, detail
        tuning.restore(original)
        if not tuning.is_restored(original):
            raise tuning.not_taken(tuning.read(), original)
    if tuning.awaits_reboot(original):
        return NEEDS_REBOOT, detail
    if not preview:
        originals.forget(tuning.name)
    return RESTORED, detail
