"""benchlab capacity, in this process, on a lab whose servers are simulated."""

from contextlib import nullcontext
from dataclasses import replace
from queue import SimpleQueue
from types import SimpleNamespace

import pytest

from benchlab.cli import labs
from tests.benchlab.capacity.servers import Queue
from tests.benchlab.made_up import answers
from tests.benchlab.runner.stand_ins import stand_in_lab


@pytest.fixture
def simulated(monkeypatch, tmp_path, benchlab):
    seam, agents = stand_in_lab(monkeypatch)
    servers = {"baseline": Queue(60_000, 100_000), "tuned": Queue(250_000, 300_000)}
    server, client = agents["server"], agents["client"]
    # The two agents are called at once, and only the server's is told the configuration.
    line = SimpleQueue()

    def serve(request, **trouble):
        line.put(request.configuration.name)
        return answers(**trouble)

    server.play = serve
    client.play = lambda request, **_: servers[line.get(timeout=60)](request.load.rate)

    def search(*options, answers=None, **differences):
        opened = nullcontext(replace(seam, **differences))
        monkeypatch.setattr(labs, "_open_lab", lambda *_: opened)
        return benchlab("capacity", "--p99=1ms", "--out=run", *options, answers=answers)

    return SimpleNamespace(
        search=search, servers=servers, line=line, folder=tmp_path / "run", **agents
    )
