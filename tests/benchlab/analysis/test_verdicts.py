"""Verdicts that weigh the rate against the CPU per request."""

import pytest

from benchlab.experiments import load_experiment
from benchlab.findings import tally
from benchlab.findings.limits import disturbed, link_full, requests_resent
from benchlab.model.run import Run
from benchlab.model.trial import Finding
from tests.benchlab.made_up import (
    answers,
    data_of,
    make_plan,
    manifest_for,
    text_of,
    trial,
    with_rates,
)

RATE, CPU = "requests_per_second", "requests_per_cpu_second"
STEADY, NOISY = (1.001, 0.999, 1.002, 0.998, 1.0), (0.7, 1.3, 0.8, 1.25, 1.0)
CAPPED = {"findings": [Finding(code=link_full, effect="limit")]}
DISTURBED = {"findings": [Finding(code=disturbed, effect="warning")], "other_cores": 0.9}


def trials(name, rate=1.0, cpu=1.0, rate_noise=STEADY, cpu_noise=STEADY, **more):
    plain = trial(answers(), configuration=name).having(other_cores=0)
    return [
        with_rates(plain, 1000 * rate * one, 1000 * cpu * other, round=number, **more)
        for number, (one, other) in enumerate(zip(rate_noise, cpu_noise, strict=True), 1)
    ]


def run(lead, baseline=(), **steps):
    plan = make_plan(load_experiment("http"), rounds=5, steps=list(steps))
    made = trials("baseline", rate_noise=[1] * 5, cpu_noise=[1] * 5, **dict(baseline))
    made += [each for name, how in steps.items() for each in trials(name, **how)]
    return Run(manifest_for(plan, shares_machine=True, metric=lead), made)


@pytest.mark.parametrize(
    ("step", "if_rate_leads", "if_cpu_leads"),
    [
        ({"rate": 1.2, "cpu": 1.2}, "gain", "gain"),
        ({"rate": 0.8, "cpu": 0.8}, "loss", "loss"),
        ({}, "negligible", "negligible"),
        ({"rate": 0.2, "cpu": 2.6}, "trade-off", "trade-off"),
        ({"rate": 1.5, "cpu": 0.7}, "trade-off", "trade-off"),
        ({"rate": 0.52}, "loss", "loss"),
        ({"rate": 1.9}, "gain", "gain"),
        ({"cpu": 0.7}, "loss", "loss"),
        ({"cpu": 1.3}, "gain", "gain"),
        ({"rate": 0.99, "cpu": 1.3}, "gain", "gain"),
        ({"rate": 0.97, "cpu": 1.3}, "trade-off", "trade-off"),
        ({"rate": 0.5, "cpu_noise": NOISY}, "loss", "loss"),
        ({"rate": 0.6, "rate_noise": NOISY}, "loss", "inconclusive"),
        ({"rate_noise": NOISY}, "inconclusive", "inconclusive"),
        ({"rate": 0.6, "rate_noise": NOISY, "cpu": 2}, "trade-off", "trade-off"),
        ({"rate": 0.5, "cpu": 2, **CAPPED}, "inconclusive", "inconclusive"),
        ({"cpu": 2, **CAPPED}, "inconclusive", "gain"),
        ({"cpu": 2.6, **DISTURBED}, "inconclusive", "inconclusive"),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else value,
)
def test_both_metrics_are_judged(step, if_rate_leads, if_cpu_leads):
    for lead, expected in ((RATE, if_rate_leads), (CPU, if_cpu_leads)):
        summary = data_of(run(lead, noqueue=step))
        assert summary["steps"][1]["verdict"] == expected, lead
        if step.get("rate", 1) < 0.98 or expected in ("loss", "negligible", "inconclusive"):
            assert summary["best"] is None
        elif expected == "gain":
            assert summary["best"]["name"] == "noqueue"


def test_a_trade_off_is_given_with_both_figures():
    text = text_of(run(CPU, noqueue={"rate": 0.2, "cpu": 4}))
    figures = "(rate -80.0%, CPU per request -75.0%)"
    assert (
        f"no configuration was shown to beat it. What trades rate against CPU: noqueue {figures}"
        in text
    )
    assert f"trade-off {figures[:-1]}" in text


def test_the_best_is_not_one_that_is_slower_than_another_winner():
    summary = data_of(
        run(CPU, netfilter={"rate": 1.5, "cpu": 1.5}, noqueue={"rate": 1.2, "cpu": 2})
    )
    assert summary["best"]["name"] == "netfilter"


def test_a_step_that_only_saves_cpu_is_reported_in_that_unit():
    assert text_of(run(RATE, noqueue={"cpu": 1.25})).startswith(
        "From 1,000 requests per CPU-second to 1,250 with the steps up to noqueue: +25.0%"
    )


def test_findings_that_differ_only_in_their_share_are_counted_together():
    found = [Finding(code=requests_resent, effect="warning", value=v) for v in (0.095, 0.97, 1)]
    (text, count), other = tally(("", each) for each in [*found, *CAPPED["findings"]]).items()
    assert (text[:29], count) == ("9.5% to 100% of the requests ", 3)
    assert other == ("the link was full", 1)


def test_a_limit_on_the_faster_side_does_not_hide_a_loss():
    assert data_of(run(RATE, CAPPED, noqueue={"rate": 0.2}))["steps"][-1]["verdict"] == "loss"
