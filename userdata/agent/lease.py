"""Which run has this host. A run's calls end when it no longer does, even those under way."""

from __future__ import annotations

import os
import signal
import threading
import time
from contextlib import AbstractContextManager
from pathlib import Path
from typing import cast

from agent import store
from agent.errors import AgentError
from agent.machine import Machine
from agent.messages import LeaseHolder

ENDED = "the run has ended, or another has taken the lab over"
SILENT = "the run was out of reach for too long, so this host has put itself back"


class Lease(LeaseHolder, total=False):
    """The holder as the host stores it."""

    until: float
    ending: bool
    given_up: bool
    rebooted: bool


def claim(machine: Machine, holder: LeaseHolder, evict: str | None) -> dict[str, object] | None:
    """Returns the other holder if there is one, unless `evict` is that one's token."""
    with _locked(machine):
        other = current(machine)
        left = other["until"] - time.time() if other else 0
        if other and left > 0 and other["token"] not in (holder["token"], evict):
            return {**other, "seconds_left": left}
        _renew(machine, holder)
    return None


def wind_up(machine: Machine, holder: LeaseHolder) -> bool:
    """Ends the run's calls, and keeps the host while it is put back. False if it is not ours."""
    with _locked(machine):
        if not _is_ours(machine, holder):
            return False
        _renew(machine, holder, ending=True)
    return True


def drop(machine: Machine, holder: LeaseHolder) -> bool:
    """Free the host. Return False if another run has taken it over meanwhile."""
    with _locked(machine):
        if not _is_ours(machine, holder):
            return False
        _file(machine).unlink()
    return True


def renew(machine: Machine, holder: LeaseHolder) -> None:
    """Extend the lease of a run that has no other call to make, unless the lease has ended.

    The terms stay as they are, or a late renewal could shorten the silence that a trial needs.
    """
    with _locked(machine):
        if is_held_by(machine, holder) and (held := current(machine)):
            _renew(machine, held)


def current(machine: Machine) -> Lease | None:
    stored = store.load(_file(machine))
    return cast(Lease, stored) if stored else None


def give_up(machine: Machine, seen: Lease) -> None:
    """Ends a silent run's calls and frees the host, unless the lease is no longer as `seen`."""
    with _locked(machine):
        if current(machine) == seen:
            store.save(_last_given_up(machine), {"token": seen["token"]})
            store.save(_file(machine), {**seen, "ending": True, "given_up": True, "until": 0})


def is_given_up(machine: Machine) -> bool:
    """Whether no run has the host."""
    held = current(machine)
    return not held or "given_up" in held


def was_given_up(machine: Machine, holder: LeaseHolder) -> bool:
    return bool(store.load(_last_given_up(machine)).get("token") == holder["token"])


def note_reboot(machine: Machine) -> bool:
    """Whether the host may reboot by itself: once for a lease, and never under another run."""
    with _locked(machine):
        held = current(machine)
        if not held or "given_up" not in held or "rebooted" in held:
            return False
        store.save(_file(machine), {**held, "rebooted": True})
    return True


def drop_if_given_up(machine: Machine) -> bool:
    with _locked(machine):
        if not is_given_up(machine):
            return False
        _file(machine).unlink(missing_ok=True)
    return True


def goes_on(machine: Machine, holder: LeaseHolder) -> bool:
    held = current(machine)
    return held is not None and held["token"] == holder["token"] and not held.get("ending")


def keep_or_leave(machine: Machine, holder: LeaseHolder) -> None:
    """Renews the lease, and ends this process as soon as it is lost."""

    def watch() -> None:
        while goes_on(machine, holder):
            time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGTERM)

    def leave(*_: object) -> None:
        raise SystemExit(why_ended(machine, holder))

    with _locked(machine):
        if not goes_on(machine, holder):
            raise AgentError(why_ended(machine, holder))
        _renew(machine, holder)
    signal.signal(signal.SIGTERM, leave)
    threading.Thread(target=watch, daemon=True).start()


def why_ended(machine: Machine, holder: LeaseHolder) -> str:
    return SILENT if was_given_up(machine, holder) else ENDED


def is_held_by(machine: Machine, holder: LeaseHolder) -> bool:
    """Return whether the run has the host, which it still does while it puts the host back."""
    return _is_ours(machine, holder) and not is_given_up(machine)


def _is_ours(machine: Machine, holder: LeaseHolder) -> bool:
    held = current(machine)
    return held is not None and held["token"] == holder["token"]


def _renew(machine: Machine, holder: LeaseHolder, **flags: bool) -> None:
    store.save(_file(machine), {**holder, **flags, "until": time.time() + holder["seconds"]})


def _locked(machine: Machine) -> AbstractContextManager[None]:
    # Not the agent's own lock, which a trial holds for as long as it lasts.
    return machine.locked("lease.lock")


def _last_given_up(machine: Machine) -> Path:
    return machine.state / "given-up.json"


def _file(machine: Machine) -> Path:
    return machine.state / "lease.json"
