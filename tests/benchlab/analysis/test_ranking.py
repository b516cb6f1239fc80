"""Ranks and verdicts across several servers, on made-up trials."""

import math
import random

import pytest

from benchlab.analysis.best import best_of
from benchlab.analysis.ranking import rankings
from benchlab.analysis.samples import Sample
from benchlab.designs.ladder import Ends
from benchlab.experiments import load_experiment
from tests.benchlab.made_up import answers, manifest_for, summary_of, trial, with_rates

pytest_plugins = ["tests.benchlab.runner.rented"]
STEADY = (1.0, 1.001, 0.999, 1.002, 0.998)
RATE, CPU = "requests_per_second", "requests_per_server_cpu_second"
PLAIN, BROKEN = trial(answers()), trial(answers(errors={"read": 1}))


def sample(rates, capped=False, unreliable=False, thrift=1):
    trials = [with_rates(PLAIN, rate, rate * thrift, round=n) for n, rate in enumerate(rates)]
    return Sample(trials + [BROKEN] * 2 * unreliable, ["the link was full"] if capped else [])


def places(lead=RATE, **field):
    manifest = manifest_for(metric=lead, rankings={"": list(field)})
    return {each.variant: each.places for each in rankings(manifest, field)[""]}


def times(factor, rates=STEADY):
    return [factor * rate for rate in rates]


@pytest.mark.parametrize(
    ("high", "low", "are_apart"),
    [
        (sample(times(2)), sample(STEADY), True),
        (sample(times(2), capped=True), sample(STEADY), True),
        (sample(times(2)), sample(STEADY, capped=True), False),
        (sample(times(2), unreliable=True), sample(STEADY), False),
        (sample(times(1.01)), sample(STEADY), False),
        (sample([2]), sample([1]), False),
        (sample(times(1.1, (1, 2, 3))), sample((1, 2.001, 3)), True),
    ],
    ids=["clear", "high capped", "low capped", "failing", "negligible", "one round", "drift"],
)
def test_when_two_servers_are_ranked_apart(high, low, are_apart):
    expected = {"a": (1, 1), "b": (2, 2)} if are_apart else {"a": (1, 2), "b": (1, 2)}
    assert places(b=low, a=high) == expected


def test_a_noisy_server_shares_its_places_with_two_that_are_apart():
    field = {"a": sample(times(1.2)), "b": sample((0.6, 2, 1.1, 0.8, 1.5)), "c": sample(STEADY)}
    assert places(**field, d=sample([])) == {"a": (1, 2), "b": (1, 3), "c": (2, 3)}


@pytest.mark.parametrize(
    ("lead", "thrift", "expected"),
    [
        (RATE, 20, [("fast", (1, 1)), ("waits", (2, 2))]),
        (CPU, 20, [("fast", (1, 2)), ("waits", (1, 2))]),
        (CPU, 5.02, [("fast", (1, 1)), ("waits", (2, 2))]),
    ],
)
def test_a_slower_server_is_never_above_a_faster_one(lead, thrift, expected):
    found = places(lead, waits=sample(STEADY, thrift=thrift), fast=sample(times(5)))
    assert list(found.items()) == expected


def test_a_difference_of_five_percent_is_found_though_the_lab_drifts():
    def is_found(dice):
        drift = [math.exp(dice.gauss(0, 0.05)) for _ in range(8)]
        a, b = ([k * d * math.exp(dice.gauss(0, 0.01)) for d in drift] for k in (1.05, 1))
        return places(a=sample(a), b=sample(b))["a"] == (1, 1)

    found = sum(is_found(random.Random(seed)) for seed in range(200))
    print(f"{found / 200:.0%} found")
    assert found >= 190


@pytest.fixture
def twelve(rent):
    """Gives the summary of a default run of these servers, for a rate of each variant."""
    rent(dict.fromkeys(["tserve", *"abcdefghijk"]))

    def planned(*servers):
        manifest = manifest_for(Ends.plan_for(load_experiment("frameworks"), servers, rounds=5))

        def summary(rate_of):
            trials = []
            for n, each in ((n, each) for n in range(1, 6) for each in manifest.variants):
                rate, server = rate_of(n, each.server, each.name), each.factors.get("server")
                where = {"round": n, "server": server, "configuration": each.name}
                trials.append(with_rates(PLAIN, rate, rate, **where))
            return summary_of(manifest, trials)

        return summary

    return planned


def test_a_gain_that_would_stand_alone_must_allow_for_the_other_servers(twelve):
    def rate(number, server, name):
        return (1.03, 1.05, 1.06, 1.07, 1.10)[number - 1] if (server, name) == ("a", "full") else 1

    alone, among_twelve = twelve("a")(rate), twelve()(rate)
    assert alone.results_of("a")[-1].verdict.word == "gain"
    assert best_of(alone, "a").variant.name == "full"
    assert among_twelve.results_of("a")[-1].verdict.word == "inconclusive"
    assert best_of(among_twelve, "a") is None


@pytest.mark.full
@pytest.mark.parametrize("boots", [0, 0.03])
def test_twelve_equal_servers_seldom_get_a_false_gain_or_rank(twelve, boots):
    summarize, runs, gains, ranks = twelve(), 2000, 0, 0
    for seed in range(runs):
        dice = random.Random(seed)
        noise = {name: dice.choice((0.01, 0.02, 0.06)) for name in ["tserve", *"abcdefghijk"]}
        boot = {(n, tuned): dice.gauss(0, boots) for n in range(1, 6) for tuned in (False, True)}

        def rate(number, server, name, dice=dice, noise=noise, boot=boot):
            return math.exp(boot[number, name == "full"] + dice.gauss(0, noise[server]))

        summary = summarize(rate)
        gains += any(each.verdict.word in ("gain", "loss") for each in summary.results)
        ranks += any(each.beats for field in summary.rankings.values() for each in field)
    print(f"{gains / runs:.1%} false gains or losses, {ranks / runs:.1%} false ranks")
    assert 0 < gains <= 0.06 * runs
    assert ranks <= 0.05 * runs
