import pytest

from benchlab.analysis.best import best_of
from benchlab.experiments import load_experiment
from benchlab.report.data import summary_json
from benchlab.report.run import answer
from benchlab.report.sections.cautions import cautions
from tests.benchlab.made_up import answers, make_plan, manifest_for, summary_of, trial

LOW, HIGH = [100, 200, 300, 400, 500], [150, 302, 449, 601, 750]
NEAR_LOW = [101, 199, 301, 398, 503]
CAPPED = {"server": {"counters": {"pps_allowance_exceeded": 999}}}
BROKEN = {"errors": {"read": 1}}


def manifest(*steps, ablate=False):
    plan = make_plan(load_experiment("http"), "stock", rounds=5, steps=steps, ablate=ablate)
    return manifest_for(plan)


def trials(name, rates, **how):
    return [trial(answers(rate, **how), n, name) for n, rate in enumerate(rates, 1)]


def noqueue(given):
    return summary_json(summary_of(manifest("noqueue"), given))["steps"][1]


@pytest.mark.parametrize(
    ("given", "verdict"),
    [
        (trials("baseline", LOW) + trials("noqueue", HIGH), "gain"),
        (trials("baseline", HIGH) + trials("noqueue", LOW), "loss"),
        (trials("baseline", LOW) + trials("noqueue", NEAR_LOW), "negligible"),
        (trials("baseline", LOW) + trials("noqueue", HIGH, **BROKEN), "invalid"),
        (trials("baseline", LOW) + trials("noqueue", HIGH, **CAPPED), "gain"),
        (trials("baseline", LOW, **CAPPED) + trials("noqueue", HIGH), "inconclusive"),
        (trials("baseline", HIGH) + trials("noqueue", LOW, **CAPPED), "inconclusive"),
        (trials("baseline", LOW) + trials("noqueue", NEAR_LOW, **CAPPED), "inconclusive"),
        ([], "invalid"),
    ],
)
def test_verdicts(given, verdict):
    assert noqueue(given)["verdict"] == verdict


def test_rounds_are_paired_by_number_when_one_is_missing():
    step = noqueue(trials("baseline", LOW)[1:] + trials("noqueue", HIGH))
    assert (step["gain"], step["pairs"]) == (pytest.approx(0.5, abs=0.01), 4)


def test_the_rounds_that_it_says_would_settle_a_step_do():
    def with_rounds(count):
        rates = [(108, 98)[n % 2] for n in range(count)]
        return noqueue(trials("baseline", [100] * count) + trials("noqueue", rates))

    step = with_rounds(10)
    assert step["verdict"] == "inconclusive"
    assert with_rounds(step["rounds_to_settle"] + step["rounds_to_settle"] % 2)["verdict"] == "gain"
    assert with_rounds(step["rounds_to_settle"] - 5)["verdict"] == "inconclusive"


def test_the_best_is_not_just_the_highest():
    lucky = [100, 200, 300, 400, 9000]
    given = trials("baseline", LOW) + trials("netfilter", HIGH) + trials("noqueue", lucky)
    summary = summary_of(manifest("netfilter", "noqueue"), given)
    assert answer(summary) == (
        "From 261 requests per second to 391 with the steps up to netfilter: "
        "+50.2% (+49.6% to +50.8%). What helped: netfilter (+50.2%)."
    )


def test_in_an_ablation_the_best_may_lack_a_step():
    given = trials("baseline", LOW) + trials("full", NEAR_LOW) + trials("without-noqueue", HIGH)
    summary = summary_of(manifest("netfilter", "noqueue", ablate=True), given)
    assert "with every step but noqueue" in answer(summary)
    assert "What hurt: noqueue" in answer(summary)


def test_a_control_that_differs_is_a_caution_and_never_the_best():
    summary = summary_of(manifest(), trials("baseline", LOW) + trials("control", HIGH))
    assert "no configuration was shown to beat it" in answer(summary)
    assert "The baseline differed from itself" in next(cautions(summary))


def test_a_run_that_was_cut_short_says_so():
    summary = summary_of(manifest(), trials("baseline", LOW) + trials("control", NEAR_LOW[:3]))
    assert list(cautions(summary)) == [
        "The run is unfinished: it has 3 of 5 rounds.",
        "This is a preview: it has fewer than five rounds.",
    ]


def test_a_step_that_often_breaks_the_server_gets_no_credit_for_the_rest():
    given = (
        trials("baseline", LOW)
        + trials("noqueue", HIGH)[:3]
        + trials("noqueue", HIGH, **BROKEN)[3:]
    )
    summary = summary_of(manifest("noqueue"), given)
    step = summary_json(summary)["steps"][1]
    assert (step["verdict"], step["reason"]) == ("inconclusive", "it failed in 2 trials")
    assert best_of(summary, "tserve") is None
    assert "noqueue failed in 2 trials" in next(cautions(summary))


def test_one_capped_baseline_trial_does_not_hide_the_best():
    baseline = trials("baseline", LOW)[:4] + trials("baseline", LOW, **CAPPED)[4:]
    given = baseline + trials("netfilter", NEAR_LOW) + trials("noqueue", HIGH)
    assert (
        best_of(summary_of(manifest("netfilter", "noqueue"), given), "tserve").variant.name
        == "noqueue"
    )


def test_a_loss_against_a_side_that_often_fails_is_not_believed():
    given = trials("baseline", HIGH)[:3] + trials("baseline", HIGH, **BROKEN)[3:]
    step = noqueue(given + trials("noqueue", LOW))
    assert (step["verdict"], step["reason"]) == (
        "inconclusive",
        "the other side failed in 2 trials",
    )
