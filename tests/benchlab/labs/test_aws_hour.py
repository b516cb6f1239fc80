"""The default run through boto3 and the test server's SSM, on a clock that runs fast.

The calls, their polling and the reboots are real, and the agents' answers are made up.
"""

import random
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchlab import agents
from benchlab.labs import aws
from benchlab.runner import estimate, hosts, loop, pace
from tests.benchlab.made_up import answers
from tests.benchlab.runner.stand_ins import StandInAgent

pytestmark = pytest.mark.full
pytest_plugins = ["tests.fake_aws.fixtures"]

SPEED, CALL_SECONDS, REBOOT_SECONDS = 15, 6, 90
LEFT_AFTER_THE_DEPLOY = timedelta(minutes=52)


@pytest.fixture
def clock():
    def now():
        return SPEED * time.monotonic()

    return SimpleNamespace(now=now, monotonic=now, sleep=lambda each: time.sleep(each / SPEED))


class SlowAgent(StandInAgent):
    def __init__(self, account, host, home, role):
        super().__init__(role)
        self.ssm_host, self.account, self.instance = host, account, getattr(account, role)
        dice = random.Random(0)  # So noisy that only the deadline ends the run.
        self.play = lambda request, **trouble: answers(dice.uniform(500, 700), **trouble)

    def call(self, request, holder=None, timeout=600):
        trials = [request] if request.call == "trial" else getattr(request, "trials", [])
        work = sum(2 + each.warmup + each.duration for each in trials)
        self.ssm_host.run(["sleep", str((CALL_SECONDS + work) / SPEED)], timeout=timeout)
        if request.call == "booted":
            return agents.Booted(boot_id=self.instance.boot_id.read_text(), settled=True, kernel="")
        answer = super().call(request, holder, timeout)
        if request.call == "reboot":
            answer = answer.having(boot_id=self.instance.boot_id.read_text())
            with self.account.lock:
                self.instance.reboot(REBOOT_SECONDS)
        return answer

    def await_boot(self, old_boot):
        agents.Agent.await_boot(self, old_boot)
        return super().await_boot(old_boot)


def test_with_slow_calls_and_reboots_the_default_run_is_complete_before_the_deadline(
    account, benchlab, clock, monkeypatch
):
    account.deploy(left=LEFT_AFTER_THE_DEPLOY)
    began, first_tick = datetime.now(UTC), clock.now()

    def now(zone):
        return began + timedelta(seconds=clock.now() - first_tick)

    def provision(lab, agent, bundle, claim):
        claim()
        return agent.facts

    monkeypatch.setattr(estimate, "datetime", SimpleNamespace(now=now))
    monkeypatch.setattr(pace, "time", clock)
    monkeypatch.setattr(loop, "time", clock)
    monkeypatch.setattr(agents, "time", clock)
    monkeypatch.setattr(aws, "open_lab", partial(aws.open_lab, clock=clock))
    monkeypatch.setattr(hosts, "Agent", partial(SlowAgent, account))
    monkeypatch.setattr(hosts, "provision", provision)

    done = benchlab("run", "--on=aws", "--out=out", "--json")

    print(f"{done.data['rounds']} rounds in {now(UTC) - began}")
    assert (done.status, done.data["complete"], done.data["rounds"] >= 3) == (0, True, True)
    assert now(UTC) < began + LEFT_AFTER_THE_DEPLOY
    assert not Path("out/unfinished").exists()
    assert "benchlab extend" in done.err
    assert not {"scheduler:UpdateSchedule", "ec2:CreateTags"} & set(account.calls)
