import math

import pytest
from scipy.stats import ttest_rel

from benchlab.analysis.statistics import Gain, corrected, paired_gain


def test_agrees_with_a_paired_t_test_on_logs():
    before, after = [100, 104, 97, 110, 101], [108, 109, 104, 113, 110]
    expected = ttest_rel(list(map(math.log, after)), list(map(math.log, before)))

    gain = paired_gain(list(zip(before, after, strict=True)))

    assert gain.p_value == pytest.approx(expected.pvalue)
    assert gain.interval == pytest.approx(tuple(map(math.expm1, expected.confidence_interval())))


def test_one_round_settles_nothing():
    gain = paired_gain([(100, 300)])

    assert (gain.estimate, gain.interval) == (pytest.approx(2), None)
    assert corrected({"a": gain}) == {"a": "inconclusive"}


def test_holm_stops_at_the_first_miss_and_negligible_comes_first():
    gains = {
        "tiny": Gain(0.01, (0.005, 0.015), 0.0001),
        "down": Gain(-0.1, (-0.15, -0.05), 0.001),
        "up": Gain(0.1, (0.05, 0.15), 0.016),
        "missed": Gain(0.1, (0.01, 0.2), 0.03),
        "after the miss": Gain(0.1, (0.01, 0.2), 0.04),
    }

    assert corrected(gains) == {
        "tiny": "negligible",
        "down": "loss",
        "up": "gain",
        "missed": "inconclusive",
        "after the miss": "inconclusive",
    }
