import pytest

from benchlab.cli.table import print_summary
from benchlab.summary import summarize


def configuration(name, against, **options):
    return {"name": name, "description": "", "against": against, "tunings": {}, "options": options}


RUN = {
    "metric": "requests_per_second",
    "lab": {"caveat": ""},
    "configurations": [configuration("before", None), configuration("after", "before", a="b")],
}


def trials(name, rates, reasons=(), lower_bound=(), refused=()):
    outcomes = [{"name": each, "status": "unsupported", "detail": "[no] way"} for each in refused]
    return [
        {
            "round": number,
            "configuration": name,
            "requests_per_second": rate,
            "requests_per_cpu_second": rate / 4,
            "latency_us": {"p99": 265},
            "tunings": {"server": outcomes},
            "valid": not reasons,
            "reasons": list(reasons),
            "lower_bound": list(lower_bound),
        }
        for number, rate in enumerate(rates)
    ]


LOW, HIGH = [100, 200, 300, 400, 500], [150, 302, 449, 601, 750]


@pytest.mark.parametrize(
    ("given", "verdict"),
    [
        (trials("before", LOW) + trials("after", HIGH), "gain"),
        (trials("before", HIGH) + trials("after", LOW), "loss"),
        (trials("before", LOW) + trials("after", HIGH, reasons=["read errors"]), "invalid"),
        (trials("before", LOW) + trials("after", HIGH, refused=["server.a"]), "not-applied"),
        (trials("before", LOW) + trials("after", HIGH, lower_bound=["pps"]), "gain"),
        (trials("before", LOW, lower_bound=["pps"]) + trials("after", HIGH), "inconclusive"),
        (trials("before", HIGH) + trials("after", LOW, lower_bound=["pps"]), "inconclusive"),
        ([], "invalid"),
    ],
)
def test_verdicts(given, verdict):
    assert summarize(RUN, given)["steps"][0]["verdict"] == verdict


def test_rounds_are_paired_by_number_when_one_is_missing():
    (step,) = summarize(RUN, trials("before", LOW)[1:] + trials("after", HIGH))["steps"]

    assert step["gain"] == pytest.approx(0.5, abs=0.01)


def test_a_step_that_did_not_apply_shows_its_reason_and_no_rate(capsys):
    given = trials("before", [1203164]) + trials("after", [777], refused=["server.a"])

    print_summary(RUN, summarize(RUN, given))

    text = capsys.readouterr().out
    assert "1,203,164" in text
    assert "777" not in text
    assert "server.a\n    [no] way" in text
    assert "preview" in text
