"""Verdicts between launches, on simulated ones."""

import math
import random

import pytest

from benchlab.analysis.launches import judge_sides
from benchlab.analysis.sides import Side
from benchlab.model.run import CloudFacts
from tests.benchlab.made_up import answers, manifest_for, summary_of, trial, with_rates

PLAIN = trial(answers())
RENTAL = CloudFacts(
    region="", server_type="", client_type="", server_dollars_per_hour=1, price_source=""
)


def simulate(seed, launches, spreads, *, rows, runs_each=1, factor=1.0, own=0.02):
    """A launch's luck is shared by its runs. `own` is the part of it that is one row's alone."""
    dice, sides, runs, manifest = random.Random(seed), [], {}, manifest_for()
    variants = [manifest.variants[0].model_copy(update={"name": str(n)}) for n in range(rows)]
    manifest = manifest.having(variants=variants, lab=manifest.lab.having(rental=RENTAL))

    def measured(row, level):
        rate, p99 = level * math.exp(dice.gauss(0, 0.01)), math.exp(dice.gauss(0, 0.05))
        return with_rates(PLAIN, rate, rate, configuration=str(row), p99_us=p99 / rate)

    for name, count, spread, gain in zip("ab", launches, spreads, (1, factor), strict=True):
        sides.append(Side(name, "", []))
        for launch in range(count):
            luck = dice.gauss(0, spread)
            levels = [gain * math.exp(luck + dice.gauss(0, own)) for _ in range(rows)]
            sides[-1].launches.append([f"{name}{launch}.{run}" for run in range(runs_each)])
            for folder in sides[-1].launches[-1]:
                runs[folder] = summary_of(manifest, [measured(*each) for each in enumerate(levels)])
    return judge_sides(sides, runs)


def share_with_a_verdict(comparisons, *world, **options):
    found = (simulate(seed, *world, **options) for seed in range(comparisons))
    return sum(any(r.word in ("better", "worse") for r in rows) for rows in found) / comparisons


def test_equal_sides_seldom_get_a_verdict_however_often_each_launch_is_run():
    assert 0 < share_with_a_verdict(400, (3, 3), (0.07, 0.07), rows=2, runs_each=4) <= 0.05


@pytest.mark.full
@pytest.mark.parametrize("rows", [1, 24])
@pytest.mark.parametrize(
    ("launches", "spreads", "own"),
    [
        ((3, 3), (0.07, 0.07), 0.02),
        ((5, 5), (0.07, 0.07), 0.02),
        ((3, 8), (0.10, 0.05), 0.02),
        ((3, 3), (0, 0), 0.07),
    ],
    ids=["three", "five", "the fewer are noisier", "no shared luck"],
)
def test_the_false_verdict_rate(launches, spreads, own, rows):
    share = share_with_a_verdict(2000, launches, spreads, rows=rows, own=own)
    print(f"{share:.1%} false")
    assert 0 < share <= 0.06


@pytest.mark.full
@pytest.mark.parametrize(("launches", "rows", "least"), [(3, 1, 0.3), (5, 1, 0.9), (5, 24, 0.3)])
def test_a_difference_of_a_quarter_is_found(launches, rows, least):
    sides = (launches, launches), (0.07, 0.07)
    found = [simulate(seed, *sides, rows=rows, factor=1.25)[0].word for seed in range(500)]
    print(f"{found.count('better') / 500:.0%} found")
    assert found.count("better") >= least * 500
    assert "worse" not in found
