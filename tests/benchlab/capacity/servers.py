"""Simulated servers whose capacity is known, and twrk's report of them."""

import random
from dataclasses import dataclass, field
from functools import cache

from benchlab.designs import design_of
from benchlab.designs.capacity import Capacity, parse_limit
from benchlab.experiments import load_experiment
from benchlab.model.run import Run
from benchlab.runner.record import record_trial
from benchlab.seam import Lab
from tests.benchlab.made_up import answers, data_of, manifest_for

LIMIT, SECONDS = parse_limit("1ms", timeout_seconds=2), 5


def open_loop(rate, p99=500, achieved=None, timeouts=0, **differences):
    answered = rate * SECONDS - timeouts
    histogram = [[p99 // 3, answered - answered // 10], [p99, answered // 10]]
    load = {"latency_histogram_us": histogram, "errors": {"timeout": timeouts}, "rate": rate}
    return answers(achieved or rate, **load | differences)


@dataclass
class Queue:
    """Its p99 grows as a queue's does, and crosses the limit at `capacity`."""

    capacity: float
    ceiling: float
    noise: float = 0
    """Of its speed, from trial to trial."""
    stalls: float = 0
    """The share of trials that miss at any rate."""
    dice: random.Random = field(default_factory=lambda: random.Random(0))

    def __call__(self, rate):
        speed = self.dice.lognormvariate(0, self.noise)
        most = self.ceiling * speed
        if rate is None:
            return answers(most)
        if rate >= most:
            return open_loop(rate, 900_000, achieved=most, timeouts=int(rate - most))
        p99 = LIMIT.p99_us * (most - self.capacity * speed) / (most - rate)
        p99 += 20_000 * (self.dice.random() < self.stalls)
        return open_loop(rate, min(int(p99) + 1, 900_000))


@cache
def search_manifest():
    plan = Capacity.plan_for(load_experiment("http"), steps=[]).having(capacity=LIMIT)
    return manifest_for(design_of(plan).in_lab(Lab("aws", "", None, None, "")))


def search(server):
    """What was found, and the trials."""
    design, trials = design_of(search_manifest()), []
    while batches := design.batches(trials):
        (scheduled,) = batches[0].trials
        made = record_trial(scheduled, server(scheduled.rate), search_manifest())
        trials.append(design.annotated(made, trials))
    return finding(trials), trials


def finding(trials):
    return data_of(Run(search_manifest(), trials))["configurations"][0]
