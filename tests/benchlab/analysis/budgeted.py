"""Made-up runs with a budget, which the real looks carry on or end."""

import math
import random

from benchlab.analysis.looks import LOOKS
from benchlab.designs.diff import DEFAULT_MARGINS
from benchlab.experiments import Experiment, load_experiment
from benchlab.model.plan import Budget, Revision, Slicing
from tests.benchlab.made_up import answers, make_plan, manifest_for, summary_of, trial, with_rates

PLAIN = trial(answers())
RATE = 10_000


def _budgeted(plan, seconds, **more):
    budget = Budget(seconds=seconds)
    manifest = manifest_for(plan, no_profiles="-", slicing=Slicing(live=[]), budget=budget, **more)
    return manifest.having(rounds=LOOKS[0])


def ladder(steps, seconds):
    steps = [{"name": f"s{n}", "tunings": {f"sysctl.s{n}": 1}} for n in range(steps)]
    return _budgeted(make_plan(Experiment(name="simulated", steps=steps), slices=True), seconds)


def diff(seconds=60, **margins):
    plan = make_plan(load_experiment("http"), "stock", steps=[], slices=True)
    sides = [
        plan.variants[0]
        .then(side, [], side)
        .having(revision=Revision(side=side, name=side, commit="0" * 40))
        for side in ("base", "head")
    ]
    held = [v.then(f"{v.name}@fixed-rate", [], "").having(follows=v.name) for v in sides]
    plan = plan.having(design="diff", variants=[*sides, *held], contrasts=[], references=[])
    return _budgeted(plan, seconds, margins=DEFAULT_MARGINS | margins)


def play(manifest, seed, speed=lambda variant: 1, noise=0.01, luck=0.0, drift=0.0, p99=None):
    """Return the summary of a run in which each trial takes a second.

    One process in five is slower by `luck`. The machine's speed walks by `drift` in each round, and
    slices leave a tenth of that between the trials of one round.
    """
    dice, trials, level = random.Random(f"noise {seed}"), [], 0.0
    manifest = manifest.having(seed=seed)
    while batches := (summary := summary_of(manifest, list(trials))).progress.to_do:
        batch = batches[0]
        level += (step := drift * dice.gauss(0.2, 1))
        for place, each in enumerate(batch.trials):
            shared = level + 0.1 * step * place / len(batch.trials)
            shared -= luck * (dice.random() < 0.2)
            # Noise of its own is the worst case: each metric can then err by itself.
            rate, work, quick = (
                speed(each.variant) * math.exp(shared + dice.gauss(0, spread))
                for spread in (noise, noise, 5 * noise)
            )
            slowness = p99(each.variant) if p99 else 1
            made = with_rates(PLAIN, each.rate or RATE * rate, RATE * work)
            latency = made.latency_us.having(p99=1000 * slowness / quick)
            where = {"round": each.round, "configuration": each.variant.name, "rate": each.rate}
            trials.append(made.having(**where, latency_us=latency, wall_seconds=1))
    return summary


def head_is(factor):
    return lambda variant: factor if variant.name.startswith("head") else 1
