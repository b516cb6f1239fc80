"""Tells borrowed hosts that the run is alive. One that hears nothing puts itself back."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

from benchlab.errors import BenchlabError

SILENCE_SECONDS = 300
"""How long a host waits for a word from its run."""
BEAT_SECONDS = 30


class Heartbeat:
    def __init__(self, renew: Callable[[str], object]) -> None:
        """`renew` renews the lease of the host that it is given."""
        self._renew = renew
        self._paused_until: dict[str, float] = {}

    @contextmanager
    def beating(self, hosts: Iterable[str]) -> Iterator[None]:
        ended = Event()
        # Each host has a thread, so that one that is rebooting does not hold up the others.
        for host in hosts:
            Thread(target=self._beat, args=(host, ended), daemon=True).start()
        try:
            yield
        finally:
            ended.set()

    @contextmanager
    def paused(self, host: str, trial_seconds: float) -> Iterator[float]:
        """Keeps beats out of a trial, since each costs the host CPU time.

        Yields the silence that the host has to allow for that.
        """
        pause = trial_seconds + BEAT_SECONDS
        self._paused_until[host] = time.monotonic() + pause
        try:
            yield pause + SILENCE_SECONDS
        finally:
            self._paused_until.pop(host, None)

    def _beat(self, host: str, ended: Event) -> None:
        while not ended.wait(BEAT_SECONDS):
            if time.monotonic() >= self._paused_until.get(host, 0):
                # The run's own calls report a host that stays out of reach.
                with suppress(BenchlabError, OSError):
                    self._renew(host)
