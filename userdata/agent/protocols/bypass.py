"""HTTP, with the evidence of whose TCP served it."""

from __future__ import annotations

import time
from collections.abc import Mapping

from agent.machine import Machine
from agent.messages import Recipe
from agent.protocols.http import Http


class Bypass(Http):
    def __init__(self, machine: Machine, recipe: Recipe, options: Mapping[str, str]) -> None:
        super().__init__(machine, {**recipe, "expect": "x" * int(options["body"])}, options)
        self._samples: list[tuple[float, int]] = []

    def remakes_queues(self) -> bool:
        # To attach an XDP program, a driver such as ENA makes its queues and interrupts anew.
        return self.options["stack"] == "af-xdp"

    def at_start(self) -> None:
        self._samples.append((time.monotonic(), self._kernel_segments()))

    at_stop = at_start

    def evidence(self) -> dict[str, float]:
        if len(self._samples) < 2:
            return {}
        (began, first), (ended, last) = self._samples
        return {"kernel_tcp_segments_per_second": (last - first) / (ended - began)}

    def _kernel_segments(self) -> int:
        lines = self.machine.read("/proc/net/snmp").splitlines()
        counts = dict(zip(*(line.split() for line in lines if line.startswith("Tcp:"))))
        return int(counts["InSegs"]) + int(counts["OutSegs"])
