"""A clock on which waiting costs nothing, unless a script is really running."""

import time


class SkippingClock:
    def __init__(self):
        self.is_busy = lambda: False
        self._now = 0.0

    def now(self):
        return self._now

    def sleep(self, seconds):
        end = time.monotonic() + seconds
        while self.is_busy() and time.monotonic() < end:
            time.sleep(0.005)
        self._now += seconds
