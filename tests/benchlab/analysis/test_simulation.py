"""Thousands of seeded runs through the real schedule and the real verdicts."""

import math
import random

import pytest

from benchlab.analysis.best import best_of
from benchlab.designs import design_of
from benchlab.experiments import Experiment
from tests.benchlab.made_up import answers, make_plan, manifest_for, summary_of, trial, with_rates

RUNS = 4000
NOISE = 0.02
RATE, CPU = "requests_per_second", "requests_per_server_cpu_second"
SIMPLE_WORLDS = ({}, {"drift": 0.1}, {"unequal": True}, {"lead": CPU})
# The second step needs a reboot, as in http.
STEPS = [
    {"name": f"s{n}", "tunings": {f"{'boot' if n == 1 else 'sysctl'}.s{n}": 1}} for n in range(10)
]
MANIFEST = manifest_for(make_plan(Experiment(name="simulated", steps=STEPS)), no_profiles="-")
PLAIN = trial(answers())


def simulate(seed, drift=0.0, unequal=False, boots=0.0, planted=None, factor=1.05, lead=RATE):
    """`drift` is a slope over the run and a random walk; `boots` is how much boots differ."""
    dice, trials, level = random.Random(f"noise {seed}"), [], 0.0
    noise = {
        each.name: NOISE * (dice.choice((0.5, 1, 3)) if unequal else 1)
        for each in MANIFEST.variants
    }
    cpu_dice, manifest = random.Random(f"cpu {seed}"), MANIFEST.having(seed=seed, metric=lead)
    for batch in design_of(manifest).batches():
        boot = dice.gauss(0, boots)
        for each in batch.trials:
            level += drift * (1 / 96 + dice.gauss(0, 0.05))
            name, effect = each.variant.name, factor if planted in each.variant.steps else 1
            leading = effect * math.exp(level + boot + dice.gauss(0, noise[name]))
            # Noise of its own is the worst case: each metric can then err by itself.
            other = effect * math.exp(level + boot + cpu_dice.gauss(0, noise[name]))
            rates = (leading, other) if lead == RATE else (other, leading)
            trials.append(with_rates(PLAIN, *rates, round=each.round, configuration=name))
    return summary_of(manifest, trials)


def verdicts(summary):
    return {each.contrast.name: each.verdict.word for each in summary.results}


@pytest.mark.parametrize(
    "world",
    [
        *(pytest.param(each, marks=pytest.mark.full) for each in SIMPLE_WORLDS),
        {"drift": 0.1, "unequal": True, "boots": 0.03},
    ],
    ids=["plain", "drift", "unequal noise", "the CPU leads", "both, and unequal boots"],
)
def test_ten_steps_with_no_effect_seldom_get_any_false_verdict(world):
    false = sum(
        any(v in ("gain", "loss", "trade-off") for v in verdicts(simulate(n, **world)).values())
        for n in range(RUNS)
    )
    print(f"{false / RUNS:.1%} false")
    assert 0 < false <= 0.06 * RUNS


def test_a_lone_gain_of_five_percent_is_mostly_found():
    steps = [f"s{n % 10}" for n in range(RUNS)]
    found = sum(verdicts(simulate(n, planted=step))[step] == "gain" for n, step in enumerate(steps))
    print(f"{found / RUNS:.1%} found")
    assert found >= 0.7 * RUNS


def test_a_harmful_step_seldom_makes_a_winner_of_the_one_before_it():
    runs = (simulate(n, planted="s5", factor=0.8) for n in range(1000))
    assert sum(bool(best_of(each, "tserve")) for each in runs) <= 10
