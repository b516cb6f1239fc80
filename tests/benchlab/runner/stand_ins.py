"""Agents that only keep a command line, and a lab of two. They speak the real agent's types."""

from types import SimpleNamespace

from benchlab import calls
from benchlab.errors import HostUnreachable
from benchlab.runner import hosts
from benchlab.seam import Lab
from tests.benchlab.made_up import answers, stored_run

STOLEN = {"cpu": {"steal_cores": 1}}


class StandInAgent:
    def __init__(self, role):
        self.host, self.home = SimpleNamespace(name=role, put=lambda path, content: None), "/"
        facts = stored_run().manifest.hosts[role]
        self.facts = facts.having(kernel="6.12", command_line="mitigations=off")
        self.running = self.next_boot = "off"
        self.updated_kernel = self.holder = None
        self.outcomes_when_booted, self.probed = [], {}
        self.boots, self.trials, self.faults = 0, [], {}
        self.groups, self.tried_out = [], {"most_servers": 100}
        self.trouble, self.is_down = lambda request: {}, False
        self.play = lambda request, **trouble: answers(**trouble)

    def call(self, request, holder=None, timeout=0):
        self.holder = holder
        if request.call in self.faults:
            raise self.faults[request.call]
        if self.is_down:
            raise HostUnreachable("it is rebooting")
        reply = self._answer(request)
        assert isinstance(reply, request.reply)
        return reply

    def _answer(self, request):
        match request:
            case calls.Reboot():
                self.is_down = True
                return calls.Rebooting(boot_id="old")
            case calls.Claim():
                return calls.Claimed(held_by=None)
            case calls.Probe():
                return calls.Probed(tried=[self.probed for _ in request.configurations])
            case calls.PlaySlices(is_try_out=True):
                trials = [answers()[self.host.name] for _ in request.trials]
                return calls.Sliced(trials=trials, **self.tried_out)
            case calls.PlaySlices():
                self.groups.append([each.configuration.name for each in request.trials])
                return calls.Sliced(trials=list(map(self._answer, request.trials)))
            case calls.Play():
                role, trouble = self.host.name, self.trouble(request)
                if request.profile:
                    return answers()[role].having(profile="tserve;main 1\n")
                self.trials.append((request.configuration.name, self.running, self.boots))
                return self.play(request, **{role: trouble})[role]
        is_staging = isinstance(request, calls.Stage)
        self.next_boot = (
            request.configuration.tunings.get("boot.mitigations") if is_staging else "off"
        )
        is_booted = is_staging and self.next_boot == self.running == "off"
        outcomes = self.outcomes_when_booted if is_booted else []
        return calls.Staged(outcomes=outcomes, needs_reboot=self.next_boot != self.running)

    def await_boot(self, old_boot):
        if fault := self.faults.pop("await_boot", None):
            raise fault
        self.running, self.boots, self.is_down = self.next_boot, self.boots + 1, False
        return self.updated_kernel or self.facts.kernel


def stand_in_lab(monkeypatch):
    def provision(lab, agent, bundle, claim):
        claim()
        return agent.facts

    agents = {role: StandInAgent(role) for role in ("server", "client")}
    monkeypatch.setattr(hosts, "Agent", lambda host, home, name: agents[name])
    monkeypatch.setattr(hosts, "provision", provision)
    monkeypatch.setattr(hosts, "build_bundle", lambda: None)
    seam = Lab("aws", "", agents["server"].host, agents["client"].host, "", cool_down_seconds=0)
    return seam, agents
