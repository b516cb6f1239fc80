"""What a borrowed host hears from its run, against stand-in agents."""

from collections import Counter
from dataclasses import replace
from threading import Condition

import pytest

from benchlab.designs.schedule import ScheduledTrial
from benchlab.errors import HostUnreachable
from benchlab.experiments import load_experiment
from benchlab.runner import heartbeat
from benchlab.runner.consent import describe_changes
from benchlab.runner.hosts import hold_hosts
from benchlab.runner.play import play
from tests.benchlab.made_up import make_plan
from tests.benchlab.runner.stand_ins import stand_in_lab


class Renewals:
    """Counts them by host. The server fails each one, as it does during a reboot."""

    def __init__(self, agents):
        self.counts, self._changed = Counter(), Condition()
        for role, agent in agents.items():
            agent.call = self._counting(role, agent.call)

    def _counting(self, role, call):
        def counting(request, *others):
            if request.call != "renew":
                return call(request, *others)
            with self._changed:
                self.counts[role] += 1
                self._changed.notify_all()
            if role == "server":
                raise HostUnreachable("it is rebooting")
            return {}

        return counting

    def come(self, role, within):
        """Three more, since one may have been under way."""
        with self._changed:
            wanted = self.counts[role] + 3
            return self._changed.wait_for(lambda: self.counts[role] >= wanted, within)


@pytest.fixture
def lab(monkeypatch):
    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 0.005)
    seam, agents = stand_in_lab(monkeypatch)
    return replace(seam, borrowed=True), agents, Renewals(agents)


@pytest.fixture
def plan():
    return make_plan(load_experiment("http"), rounds=1, steps=["mitigations"])


def test_each_host_hears_from_the_run_until_it_ends(lab):
    seam, _, renewals = lab
    with hold_hosts(seam, "a1", 10, print):
        assert renewals.come("server", 30)
        assert renewals.come("client", 30)
    assert not renewals.come("client", 0.1)


def test_a_rented_host_gets_no_heartbeat(lab):
    seam, _, renewals = lab
    with hold_hosts(replace(seam, borrowed=False), "a2", 10, print):
        assert not renewals.come("client", 0.1)


@pytest.mark.parametrize(("seconds", "overruns"), [(3600, False), (0.01, True)])
def test_a_trial_has_a_longer_lease_in_place_of_the_heartbeat(lab, plan, seconds, overruns):
    seam, agents, renewals = lab
    seen = []

    def during_trial(request):
        heard = renewals.come("server", 30 if overruns else 0.1)
        seen.append((heard, agents["server"].holder.silence_seconds - seconds))
        return {}

    agents["server"].trouble = during_trial
    with hold_hosts(replace(seam, warmup_seconds=0), "a3", seconds, print) as hosts:
        play(hosts, plan.having(duration_seconds=seconds), [ScheduledTrial(1, plan.variants[0])])
        assert renewals.come("server", 30)
    assert seen == [(overruns, pytest.approx(heartbeat.SILENCE_SECONDS, abs=1))]


def test_the_user_is_told_before_agreeing(lab, plan):
    text = describe_changes(plan, lab[0])
    assert "each machine puts itself back 5m after the trial under way" in text
    assert "may REBOOT by itself" in text
