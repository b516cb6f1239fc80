import pytest

from benchlab.designs.capacity import judged_against, parse_limit
from benchlab.store.lines import trial_json
from tests.benchlab import made_up
from tests.benchlab.capacity.servers import LIMIT, open_loop, search_manifest


def trial(rate=10_000, **load):
    made = made_up.trial(open_loop(rate, **load), rate=rate, phase="sweep")
    return trial_json(judged_against(LIMIT, made), search_manifest())


@pytest.mark.parametrize(
    "text", ["500us", "500µs", "500\N{GREEK SMALL LETTER MU}s", "0.5 ms", " .5MS", "0.0005s"]
)
def test_spellings_of_one_limit(text):
    assert parse_limit(text, timeout_seconds=2).p99_us == 500


@pytest.mark.parametrize(
    ("load", "missed"),
    [
        ({"p99": 1000}, []),
        ({"p99": 1001}, ["p99 over the limit"]),
        ({"achieved": 9_910}, []),
        ({"achieved": 9_890}, ["fell behind the rate"]),
        ({"achieved": 10_200}, []),
        ({"timeouts": 1}, ["timeouts"]),
        ({"rate": 200}, []),
        ({"rate": 199}, ["too few samples"]),
    ],
)
def test_what_misses_the_limit_is_still_a_valid_trial(load, missed):
    found = trial(**load)
    assert (found["valid"], found["kept"], found["missed"]) == (True, not missed, missed)
    assert found["warnings"] == []


def test_requests_that_timed_out_count_in_the_percentiles():
    assert trial(timeouts=500)["p99_us"] == 500
    assert trial(timeouts=501)["p99_us"] == 2_000_000
    assert trial(timeouts=50_000, latency_histogram_us=[])["p50_us"] == 2_000_000


@pytest.mark.parametrize(
    "load", [{"errors": {"read": 1}}, {"interrupted": True}, {"server": {"drifted": ["xps"]}}]
)
def test_a_fast_trial_with_a_fault_keeps_nothing(load):
    found = trial(**load)
    assert (found["valid"], found["kept"]) == (False, None)
