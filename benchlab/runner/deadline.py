"""Keeps a run within a rented lab's time. It never extends the lab, since that costs money."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate

from benchlab.durations import format_seconds
from benchlab.errors import BenchlabError
from benchlab.runner.estimate import remedy, seconds_left
from benchlab.seam import Lab, Progress

MARGIN_SECONDS = 60
"""The schedule that deletes a lab is exact only to the minute."""
SLOWER = 1.05
"""A round is begun only if it would still fit with this much more time."""


class Deadline:
    def __init__(self, lab: Lab, progress: Progress) -> None:
        self._lab, self._progress = lab, progress
        self._promised: int | None = None
        """The round that the user was told would be the last, if that is not the run's last."""

    def allows(self, seconds: float) -> bool:
        if seconds + MARGIN_SECONDS > seconds_left(self._lab):
            self._read_again()
        return seconds + MARGIN_SECONDS <= seconds_left(self._lab)

    def allows_next_round(self, rounds: Mapping[int, float], restoring: float) -> bool:
        """`rounds` has the seconds of each one that is left. A change of outlook is announced."""
        self._read_again()
        totals = [SLOWER * each + restoring for each in accumulate(rounds.values())]
        left = seconds_left(self._lab)
        first = min(rounds)
        planned = max(rounds)
        last = first - 1 + sum(each + MARGIN_SECONDS <= left for each in totals)
        if last == planned and self._promised is not None:
            self._progress(f"All {planned} rounds now fit in the lab's time.")
        elif first <= last < planned and last != self._promised:
            self._progress(
                f"At this pace the run needs {format_seconds(totals[-1] + 59)} more, and the lab "
                f"is deleted in {format_seconds(left)}, so it will end after round {last} of "
                f"{planned}.\n{self.remedy(totals[-1], 'To keep them all, run this meanwhile')}"
            )
        self._promised = last if last < planned else None
        return last >= first

    def remedy(self, seconds: float, lead: str) -> str:
        return remedy(self._lab, seconds + MARGIN_SECONDS, lead)

    def _read_again(self) -> None:
        """The user may have extended the lab. If AWS does not answer, the last reading stands."""
        if (cloud := self._lab.cloud) and cloud.read_end:
            with suppress(BenchlabError):
                self._lab = replace(self._lab, cloud=replace(cloud, ends=cloud.read_end()))
