"""Agents that only keep a command line, and a lab of two."""

from types import SimpleNamespace

from benchlab.errors import HostUnreachable
from benchlab.run import hosts
from benchlab.seam import Lab
from tests.benchlab.run.answers import answers

FACTS = {
    "id": "a",
    "kernel": "6.12",
    "cpus": 4,
    "command_line": "mitigations=off",
    "source": "b",
    "softirq_is_apart": False,
    "interface": {},
}
STOLEN = {"cpu": {"steal_cores": 1}}


class StandInAgent:
    def __init__(self, role):
        self.host, self.facts = SimpleNamespace(name=role), dict(FACTS)
        self.running = self.next_boot = "off"
        self.updated_kernel = None
        self.outcomes_when_booted, self.surveyed = [], {}
        self.boots, self.trials, self.faults = 0, [], {}
        self.trouble, self.is_down = lambda request: {}, False
        self.play = lambda request, **trouble: answers(**trouble)

    def call(self, name, request, timeout):
        if name in self.faults:
            raise self.faults[name]
        if self.is_down:
            raise HostUnreachable("it is rebooting")
        if name == "reboot":
            self.is_down = True
            return {"boot_id": "old"}
        if name == "claim":
            return {"held_by": None}
        if name == "survey":
            tried = [self.surveyed for _ in request["configurations"]]
            return {"untouched": {}, "tried": tried, "no_profiles": None}
        if name == "trial":
            role, trouble = self.host.name, self.trouble(request)
            if request["profile"]:
                return answers()[role] | {"profile": "tserve;main 1\n"}
            self.trials.append((request["configuration"]["name"], self.running, self.boots))
            return self.play(request, **{role: trouble})[role]
        tunings = request["configuration"]["tunings"] if name == "stage" else None
        self.next_boot = "off" if tunings is None else tunings.get("boot.mitigations")
        is_booted = tunings is not None and self.next_boot == self.running == "off"
        outcomes = self.outcomes_when_booted if is_booted else []
        return {"outcomes": outcomes, "needs_reboot": self.next_boot != self.running}

    def await_boot(self, old_boot):
        if fault := self.faults.pop("await_boot", None):
            raise fault
        self.running, self.boots, self.is_down = self.next_boot, self.boots + 1, False
        return self.updated_kernel or self.facts["kernel"]


def stand_in_lab(monkeypatch):
    def provision(lab, role, agent, bundle, claim):
        claim()
        return agent.facts

    agents = {role: StandInAgent(role) for role in ("server", "client")}
    monkeypatch.setattr(hosts, "Agent", lambda host, home: agents[host.name])
    monkeypatch.setattr(hosts, "provision", provision)
    seam = Lab("aws", "", agents["server"].host, agents["client"].host, "", cool_down_seconds=0)
    return seam, agents
