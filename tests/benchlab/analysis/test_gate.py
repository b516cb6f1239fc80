"""A diff's verdict, from made-up trials."""

import pytest

from benchlab.findings.limits import allowance_spent
from benchlab.model.plan import Slicing
from benchlab.model.trial import Effect, Finding
from tests.benchlab.analysis.budgeted import diff, head_is, play
from tests.benchlab.made_up import data_of, summary_of, text_of


def measured(factor, manifest=None, noise=0.001, **world):
    return play(manifest or diff(), 0, head_is(factor), noise, **world)


@pytest.mark.parametrize(
    ("factor", "verdict"), [(1.2, "pass"), (1, "pass"), (0.99, "pass"), (0.95, "regression")]
)
def test_only_a_change_past_the_margin_is_a_regression(factor, verdict):
    data = data_of(measured(factor).run)
    assert (data["verdict"], data["ended_early"], data["rounds"]) == (verdict, True, 5)
    for name in ("rate", "cpu", "p99"):
        low, high = data["metrics"][name]["interval"]
        assert low < data["metrics"][name]["gain"] < high
        assert data["metrics"][name]["gain"] == pytest.approx(factor - 1, abs=0.01)


def test_the_p99_is_taken_at_half_of_the_slower_sides_rate():
    summary = measured(0.5)
    assert {each.rate for each in summary.run.trials} == {None, 2500}


def test_a_worse_p99_is_named_but_fails_only_a_gate_that_has_it():
    ungated, gated = (measured(1, each, p99=head_is(1.5)) for each in (diff(), diff(p99=0.1)))
    assert (ungated.gate.verdict, gated.gate.verdict) == ("pass", "regression")
    assert "Outside the gate, the p99 rose by" in text_of(ungated.run)


def test_noise_gives_no_pass_and_says_how_much_time_would_settle_it():
    run = measured(1, noise=0.06).run
    data = data_of(run)
    assert (data["verdict"], data["ended_early"], data["complete"]) == ("inconclusive", False, True)
    assert data["seconds"] <= 60 < data["seconds_needed"]
    assert "run it again with --time" in text_of(run)


def test_a_few_rounds_give_no_verdict_however_alike_they_are():
    assert measured(1, diff().having(rounds=3, budget=None)).gate.verdict == "inconclusive"


def test_a_head_that_often_fails_does_not_pass_on_the_trials_that_survive():
    summary = measured(1, diff().having(rounds=10, budget=None))
    died = [Finding(code="no_requests", effect=Effect.fault)]
    trials = [
        each.having(findings=died) if each.variant == "head" and each.round < 4 else each
        for each in summary.run.trials
    ]
    gate = summary_of(summary.manifest, trials).gate
    assert (summary.gate.verdict, gate.verdict) == ("pass", "inconclusive")
    assert (gate.checks["rate"].reason, gate.failing_side) == (
        "the head failed in 3 trials",
        "head",
    )


def test_a_limit_on_the_base_does_not_stop_the_search_for_a_regression():
    summary = measured(0.96, diff().having(rounds=3, budget=None))
    capped = [Finding(code=allowance_spent, effect=Effect.limit, detail="pps_allowance_exceeded")]
    trials = [t.having(findings=capped) if t.variant == "base" else t for t in summary.run.trials]
    assert len(summary_of(summary.manifest, trials).gate.open) == 2


def test_the_fixed_rate_loads_share_a_call_with_their_servers_on_a_host_with_little_room():
    summary = measured(1, diff().having(slicing=Slicing(live=[], most_at_once=3)))
    first_round = [each for each in summary.run.trials if each.round == 1]
    (batch, *_) = summary_of(summary.manifest, first_round).progress.to_do
    assert [len(each) for each in batch.calls(summary.manifest)] == [4]
