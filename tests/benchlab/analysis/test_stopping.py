"""Seeded runs that stop early, through the real schedule, looks and verdicts."""

from collections import Counter

import pytest

from benchlab.analysis.looks import LOOKS
from benchlab.analysis.verdicts import DECIDED
from tests.benchlab.analysis.budgeted import diff, head_is, ladder, play

QUIET = {"noise": 0.005}
ROUGH = {"noise": 0.01, "luck": 0.03, "drift": 0.05}
NOISY = {"noise": 0.04, "luck": 0.05, "drift": 0.1}
WORLDS = pytest.mark.parametrize("world", [QUIET, ROUGH, NOISY], ids=["quiet", "rough", "noisy"])
RUNS = 1000


def verdicts(summary):
    return {each.contrast.name: each.verdict.word for each in summary.results}


def with_step(name, factor):
    return lambda variant: factor if name in variant.steps else 1


@pytest.mark.full
@WORLDS
def test_steps_with_no_effect_seldom_get_a_false_verdict(world):
    runs = [play(ladder(4, 120), seed, **world) for seed in range(RUNS)]
    false = sum(any(word in DECIDED for word in verdicts(each).values()) for each in runs)
    early = sum(each.progress.is_settled for each in runs)
    print(f"{false / RUNS:.1%} false, {early / RUNS:.0%} ended early")
    assert false <= 0.05 * RUNS


@pytest.mark.full
@WORLDS
@pytest.mark.parametrize(("factor", "wrong"), [(1, "regression"), (0.98, "pass")])
def test_a_diff_is_seldom_wrong_about_no_change_or_one_at_the_margin(world, factor, wrong):
    runs = (play(diff(), seed, head_is(factor), **world) for seed in range(RUNS))
    counts = Counter(each.gate.verdict for each in runs)
    print({word: f"{count / RUNS:.1%}" for word, count in counts.items()})
    assert counts[wrong] <= 0.05 * RUNS


def test_looking_again_and_again_does_not_make_noise_a_verdict():
    runs = (play(ladder(1, 60), seed, **NOISY) for seed in range(100))
    assert sum(any(word in DECIDED for word in verdicts(each).values()) for each in runs) <= 5


def test_a_run_ends_at_the_first_look_that_settles_every_contrast():
    summary = play(ladder(2, 1000), 0, with_step("s1", 1.2), noise=0.001)
    words = {"control": "negligible", "s0": "negligible", "s1": "gain", "all": "gain"}
    assert verdicts(summary) == words
    assert (summary.rounds, summary.is_complete, summary.progress.is_settled) == (5, True, True)


def test_the_time_that_is_left_goes_to_the_open_contrasts():
    def speed(variant):
        return {"s0": 2, "s1": 4, "s2": 4.001}.get(variant.name, 1)

    manifest = ladder(3, 100)
    steps = [each for each in manifest.contrasts if each.kind == "step"]
    summary = play(manifest.having(contrasts=steps), 0, speed, noise=0.04)

    made = {name: len(trials) for name, trials in summary.trials.items()}
    assert made["s1"] == made["s2"] > 30
    assert {made["baseline"], made["s0"]} == {LOOKS[0]}
    assert 98 <= summary.progress.spent <= 100


def test_a_variant_that_left_early_is_shown_on_the_same_scale_as_those_that_stayed():
    manifest = ladder(3, 200)
    steps = [each for each in manifest.contrasts if each.kind == "step"]
    summary = play(manifest.having(contrasts=steps), 0, with_step("s0", 2), noise=0.04, drift=0.1)
    left, stayed = (summary.samples[name] for name in ("baseline", "s2"))
    assert len(left.trials) < len(stayed.trials)
    assert stayed.average(manifest.rate) / left.average(manifest.rate) == pytest.approx(2, rel=0.1)
