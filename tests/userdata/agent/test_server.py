import os

import pytest

from agent.converge import converge
from agent.server import Server

RECIPE = {
    "run": "echo {socket} {steering}",
    "digest": None,
    "image": None,
    "probe": None,
    "options": {"socket": {"shared": "", "by-cpu": ""}, "steering": {"off": "", "on": ""}},
}


@pytest.mark.parametrize("options", [{"socket": "by-cpu"}, {"steering": "on"}])
@pytest.mark.parametrize(
    ("queues", "tunings", "reached"),
    [(8, {}, None), (4, {}, 4), (4, {"rps": True}, None), (8, {"rss": "half"}, 4)],
)
def test_steering_by_cpu_needs_packets_on_every_cpu(
    make_host, monkeypatch, options, queues, tunings, reached
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(8)))
    host = make_host(cpus=8, queues=queues)
    converge(host, tunings)

    reasons = [*Server(host, RECIPE).refusals(options).values()]

    expected = [f"packets reach only {reached} of 8 CPUs"] if reached else []
    assert [each.partition(",")[0] for each in reasons] == expected
