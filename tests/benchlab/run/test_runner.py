"""Reboots and putting back, against agents that only keep a kernel command line."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from benchlab.errors import BenchlabError, HostUnreachable
from benchlab.experiment import load_experiment
from benchlab.labs.seam import Lab
from benchlab.run import make_plan, measure, runner
from benchlab.run.folder import RunFolder


class StandInAgent:
    def __init__(self, name):
        self.host = SimpleNamespace(name=name)
        self.running = self.next_boot = "off"
        self.boots, self.trials, self.faults = 0, [], {}

    def call(self, name, request, timeout=None):
        if name in self.faults:
            raise self.faults[name]
        if name == "trial":
            self.trials.append((request["configuration"]["name"], self.running, self.boots))
            return {"outcomes": [], "load": {"requests": 1, "requests_per_second": 1, "errors": {}}}
        tunings = request["configuration"]["tunings"] if name == "stage" else None
        self.next_boot = "off" if tunings is None else tunings.get("boot.mitigations")
        return {"outcomes": [], "needs_reboot": self.next_boot != self.running}

    def reboot(self):
        self.running, self.boots = self.next_boot, self.boots + 1


@pytest.fixture
def lab(monkeypatch, tmp_path):
    agents = {role: StandInAgent(role) for role in ("server", "client")}
    monkeypatch.setattr(runner, "agents_of", lambda lab: agents)
    monkeypatch.setattr(runner, "provision", lambda lab, agents: {})
    said = []

    def run(seed=0):
        plan = replace(make_plan(load_experiment("http"), rounds=6), seed=seed)
        measure(Lab("aws", "", None, None, ""), plan, RunFolder(tmp_path), {}, said.append)

    return SimpleNamespace(run=run, said=said, **agents)


@pytest.mark.parametrize("seed", range(4))
def test_each_trial_has_its_own_kernel_parameters_and_each_round_fresh_boots(lab, seed):
    lab.run(seed)

    for name, mitigations, _ in lab.server.trials:
        assert mitigations == (None if name in ("baseline", "control") else "off")
    assert len({boot for _, _, boot in lab.server.trials}) == 12
    assert (lab.server.running, lab.client.boots) == ("off", 0)


def test_a_lost_client_still_has_the_server_put_back(lab):
    lab.client.faults = dict.fromkeys(("trial", "release"), HostUnreachable("client is gone"))

    with pytest.raises(HostUnreachable):
        lab.run(seed=1)

    assert lab.server.running == lab.server.next_boot == "off"
    assert "client may still be tuned" in lab.said[-1]


def test_a_failure_to_put_back_fails_the_run(lab):
    lab.server.faults = {"release": HostUnreachable("timed out")}

    with pytest.raises(BenchlabError, match="server may still be tuned: timed out"):
        lab.run()
