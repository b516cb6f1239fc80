"""A rented lab of stand-in hosts with made-up built-in servers, behind the real command line."""

import math
import queue
import random
import shutil
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from benchlab import calls
from benchlab.cli import labs
from benchlab.runner import estimate, loop, pace
from benchlab.seam import CloudDetails
from benchlab.servers import loading
from tests.benchlab.made_up import answers
from tests.benchlab.runner.stand_ins import stand_in_lab

RATES = {"tserve": 900e3, "gnet": 450e3, "hyper": 450e3, "newcomer": 100e3}
TUNING_GAIN = 1.2


class Rented:
    """Each server runs at its rate, and a fifth faster with `rss-xps`."""

    def __init__(self, monkeypatch, folder, rates):
        self.rates, self.noise, self.dice = dict(rates), 0.002, random.Random(0)
        self.built, self.broken, self.trials = [], {}, []
        self.trouble, self.failure = lambda server: {}, None
        self.minutes_left, self.minutes_a_build = None, 0
        self.server_type, self.price = "c6in.xlarge", 0.2268
        self.is_borrowed = self.shares_machine = False
        self._built_in = folder / "built-in"
        shutil.copytree(loading.BUILT_IN / "tserve", self._built_in / "tserve")
        for name in rates.keys() - {"tserve"}:
            (self._built_in / name).mkdir()
            recipe = f'description = "A made-up {name}"\nrun = "./{name} {{port}}"'
            (self._built_in / name / "recipe.toml").write_text(recipe)
        monkeypatch.setattr(loading, "BUILT_IN", self._built_in)
        self._lab, agents = stand_in_lab(monkeypatch)
        self.server, self.client = agents["server"], agents["client"]
        self._plain_call, self.server.call = self.server.call, self._call
        self.asked = queue.SimpleQueue()
        self.client.play = self._play
        monkeypatch.setattr(labs, "_open_lab", lambda *_: nullcontext(self._open()))
        self._now = datetime.now(UTC)
        monkeypatch.setattr(estimate, "datetime", self)
        monkeypatch.setattr(pace, "time", self)
        monkeypatch.setattr(loop, "time", self)
        self.call_seconds = self.trial_seconds = self.reboot_seconds = 0
        self._plain_boot, self.server.await_boot = self.server.await_boot, self._await_boot

    def now(self, zone):
        return self._now

    def monotonic(self):
        return self._now.timestamp()

    def sleep(self, seconds):
        self._now += timedelta(seconds=seconds)

    def _await_boot(self, old_boot):
        self._now += timedelta(seconds=self.reboot_seconds)
        return self._plain_boot(old_boot)

    def _open(self):
        self.ends = self.minutes_left and self._now + timedelta(minutes=self.minutes_left)
        types = self.server_type, "c6in.4xlarge"
        rental = CloudDetails(
            "us-east-2", *types, self.price, "a list", self.ends, "benchlab extend {}".format
        )
        rental = replace(rental, read_end=lambda: self.ends)
        kind = {"borrowed": self.is_borrowed, "shares_machine": self.shares_machine}
        return replace(self._lab, cloud=rental, description="stand-ins", **kind)

    def _call(self, request, holder=None, timeout=0):
        name, server = request.call, hasattr(request, "recipe") and request.recipe.name
        trials = [request] if name == "trial" else []
        if name == "slices" and not request.is_try_out:
            trials = request.trials
        self._now += timedelta(seconds=self.call_seconds + self.trial_seconds * len(trials))
        if name == "has-server":
            return calls.Built(built=server in self.built)
        if name in ("build-server", "try-server"):
            if lines := self.broken.get((server, name)):
                return calls.Started(failure=self.failure or f"{name} failed", last_lines=lines)
            if name == "build-server":
                self.built.append(server)
                self._now += timedelta(minutes=self.minutes_a_build)
            return calls.Started()
        for each in (each for each in trials if not each.profile):
            self.trials.append((each.recipe.name, each.configuration, each.warmup))
            self.asked.put((each.recipe.name, each.configuration))
        return self._plain_call(request, holder, timeout)

    def _play(self, request, **_):
        """The client learns what the server was given, as it would from the replies."""
        server, wanted = self.asked.get(timeout=10)
        rate = self.rates[server] * (TUNING_GAIN if wanted.tunings.get("xps") else 1)
        return answers(rate * math.exp(self.dice.gauss(0, self.noise)), **self.trouble(server))


@pytest.fixture
def rent(monkeypatch, tmp_path):
    return lambda rates: Rented(monkeypatch, tmp_path, rates)


@pytest.fixture
def rented(rent):
    return rent(RATES)
