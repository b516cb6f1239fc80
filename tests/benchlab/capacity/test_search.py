"""The real search, rules and summary, against servers of known capacity. -s prints the figures."""

import random
from collections import Counter
from statistics import median, quantiles

import pytest

from benchlab.designs.rate_search import CONFIRMATIONS, MOST_TRIALS, RESOLUTION
from tests.benchlab.capacity.servers import Queue, finding, open_loop, search
from tests.benchlab.made_up import answers
from tests.benchlab.runner.stand_ins import STOLEN

SEARCHES = 200


@pytest.mark.parametrize("ceiling", [30_000, 1_234_567])
@pytest.mark.parametrize("share", [0.008, 0.02, 0.07, 0.11, 0.5, 0.86, 0.995])
def test_with_no_noise_the_answer_is_within_the_resolution_and_never_over(ceiling, share):
    capacity = share * ceiling
    found, _ = search(Queue(capacity, ceiling))
    assert found["verdict"] == "found"
    assert found["rate"] <= capacity <= found["missed_at"] <= found["rate"] * (1 + RESOLUTION)


@pytest.mark.parametrize(
    ("noise", "stalls", "usual", "least_answered"),
    [(0.02, 0, 0.95, 1), (0.1, 0, 0.85, 1), (0.02, 0.1, 0.92, 0.98)],
)
def test_noise_lowers_the_answer_and_seldom_raises_it(noise, stalls, usual, least_answered):
    dice, shares, lengths = random.Random(1), [], []
    for _ in range(SEARCHES):
        capacity = dice.uniform(30_000, 90_000)
        found, trials = search(Queue(capacity, 100_000, noise, stalls, dice))
        shares += [found["rate"] / capacity] if found["rate"] else []
        lengths.append(len(trials))
    over = sum(share > 1 for share in shares) / SEARCHES
    print(
        f"\nnoise {noise:.0%}, stalls {stalls:.0%}: {len(shares)} answers, median "
        f"{median(shares):.0%}, 5th percentile {quantiles(shares, n=20)[0]:.0%}, highest "
        f"{max(shares):.1%}, {over:.1%} over; {median(lengths):.0f} trials"
    )
    assert len(shares) >= least_answered * SEARCHES
    assert median(shares) >= usual
    assert over <= 0.04
    assert max(shares) <= 1 + noise


def scripted(exception):
    """A capacity of 60,000, but for what `exception` makes of a rate and its count of trials."""
    server, seen = Queue(60_000, 100_000), Counter()

    def trial(rate):
        seen[rate] += 1
        return exception(rate, seen[rate]) or server(rate)

    return search(trial)


@pytest.mark.parametrize(
    "exception",
    [
        lambda rate, nth: rate == 100_000 and nth <= CONFIRMATIONS and open_loop(rate),
        lambda rate, nth: rate and nth == 1 and rate < 30_000 and open_loop(rate, 9000),
        lambda rate, nth: rate == 55_000 and nth == 1 and open_loop(rate, 9000),
        lambda rate, nth: rate and rate < 30_000 and open_loop(rate, 1200),
        lambda rate, nth: rate is None and answers(25_000),
        lambda rate, nth: rate is None and nth < 3 and answers(errors={"read": 1}),
        lambda rate, nth: rate and nth == 1 and open_loop(rate, server=STOLEN),
    ],
    ids=["luck", "stalls", "near miss", "slow when idle", "low ceiling", "bad ceiling", "steal"],
)
def test_what_does_not_move_the_answer(exception):
    found, _ = scripted(exception)
    assert 60_000 / (1 + RESOLUTION) <= found["rate"] <= 60_000


def test_a_rate_at_which_the_server_sometimes_breaks_is_not_the_answer():
    found, _ = scripted(
        lambda rate, nth: rate and rate > 50_000 and nth == 3 and answers(errors={"status": 1})
    )
    assert found["rate"] <= 50_000
    assert found["faults"]


def test_with_no_rate_that_keeps_the_limit_there_is_only_the_lowest_p99():
    found, trials = search(Queue(-20_000, 100_000))
    assert (found["verdict"], found["rate"]) == ("none", None)
    assert found["lowest_p99"]["p99_us"] == min(each.p99_us for each in trials[1:]) > 1000


def test_a_server_that_never_keeps_it_twice_has_no_answer():
    found, _ = scripted(lambda rate, nth: rate and nth % 2 == 0 and open_loop(rate, 9000))
    assert (found["verdict"], found["rate"]) == ("unconfirmed", None)


def test_a_server_too_slow_for_a_p99_has_no_answer():
    found, trials = search(Queue(100, 150))
    assert (found["verdict"], found["rate"], len(trials)) == ("too-few-samples", None, 1)


@pytest.mark.parametrize(
    ("cap", "cause"),
    [
        ({"cpu_limited": True}, "twrk was short of CPU"),
        ({"server": {"counters": {"pps_allowance_exceeded": 99}}}, "pps_allowance_exceeded grew"),
    ],
)
@pytest.mark.parametrize(("start", "verdict"), [(60_000, "lower-bound"), (80_000, "found")])
def test_it_is_a_lower_bound_if_something_else_capped_the_next_rate(cap, cause, start, verdict):
    found, _ = scripted(lambda rate, nth: rate and rate > start and open_loop(rate, 9000, **cap))
    assert found["verdict"] == verdict
    assert (cause in "".join(found["lower_bound"])) == (verdict == "lower-bound")


def test_it_is_a_lower_bound_if_nothing_missed():
    found, _ = scripted(lambda rate, nth: rate and open_loop(rate))
    assert (found["verdict"], found["missed_at"]) == ("lower-bound", None)


@pytest.mark.parametrize("kept", [0, 0.3, 0.6, 0.9])
def test_the_trials_are_bounded_whatever_happens(kept):
    dice = random.Random(1)

    def erratic(rate):
        trouble = STOLEN if dice.random() < 0.3 else {}
        p99 = 500 if dice.random() < kept else 9000
        return open_loop(rate, p99, server=trouble) if rate else answers(1e5)

    assert max(len(search(erratic)[1]) for _ in range(30)) <= MOST_TRIALS


def test_a_search_cut_short_has_no_answer_until_a_rate_is_confirmed():
    _, trials = search(Queue(60_000, 100_000))
    for count in range(len(trials)):
        found = finding(trials[:count])
        assert (found["verdict"], found["rate"]) == ("unfinished", None)
