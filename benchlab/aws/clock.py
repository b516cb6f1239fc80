"""Waiting, on a clock that tests can replace."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

FIRST_PAUSE_SECONDS = 0.2
PAUSE_GROWTH = 1.3


@dataclass(frozen=True)
class Clock:
    now: Callable[[], float] = time.monotonic
    sleep: Callable[[float], None] = time.sleep


REAL_TIME = Clock()


class Deadline:
    def __init__(self, clock: Clock, seconds: float) -> None:
        self.seconds = seconds
        self._clock = clock
        self._end = clock.now() + seconds

    @property
    def remaining(self) -> float:
        return max(0.0, self._end - self._clock.now())

    def at_most(self, seconds: float) -> "Deadline":
        return Deadline(self._clock, min(seconds, self.remaining))

    def pause(self, seconds: float) -> None:
        self._clock.sleep(min(seconds, self.remaining))

    def attempts(self, longest_pause: float) -> Iterator[None]:
        """Yields at once, then after growing pauses, and for the last time at the deadline."""
        pause = FIRST_PAUSE_SECONDS
        yield
        while self.remaining:
            self.pause(pause)
            pause = min(pause * PAUSE_GROWTH, longest_pause)
            yield
