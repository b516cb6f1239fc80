"""Trials that keep their servers running and alternate in short slices. See docs/method.md.

The server's agent leads: it sends each order to every client's agent, and waits for all answers.
"""

from __future__ import annotations

from agent.machine import Machine
from agent.messages import SlicesRequest, SlicesResult
from agent.results import keeping_errors, new_result
from agent.slices.client import follow
from agent.slices.server import lead
from agent.trial import take_cpus


def play(machine: Machine, request: SlicesRequest) -> SlicesResult:
    """A fault of one server or load spoils only its own trial."""
    first = request["trials"][0]
    result: SlicesResult = {"trials": [new_result() for _ in request["trials"]]}
    with keeping_errors(*result["trials"]):
        take_cpus(first)
        (lead if first["role"] == "server" else follow)(machine, request, result)
    return result
