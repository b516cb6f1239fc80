from dataclasses import replace
from types import SimpleNamespace

from benchlab.experiment import load_experiment
from benchlab.run import make_plan
from benchlab.run.consent import describe_changes

HTTP = load_experiment("http")


def order(plan):
    return [(number, [each.name for each in group]) for number, group in plan.schedule()]


def test_each_round_visits_everything_once_in_groups_that_share_a_boot():
    visits = order(replace(make_plan(HTTP, rounds=40), seed=1))

    for number in range(1, 41):
        groups = sorted(sorted(group) for each, group in visits if each == number)
        assert groups == [["baseline", "control"], ["io-uring", "tuned"]]
    assert len({tuple(group) for _, group in visits[::2]}) == 4


def test_the_seed_alone_decides_the_order():
    plan = make_plan(HTTP)

    assert order(plan) == order(plan)
    assert order(replace(plan, seed=1)) != order(replace(plan, seed=2))


def test_a_stock_baseline_is_the_untouched_host():
    baseline, control, tuned, _ = (arm.configuration for arm in make_plan(HTTP, "stock").arms)

    assert (baseline.tunings, baseline.options) == (control.tunings, control.options) == ({}, {})
    assert tuned.tunings["qdisc"] == "noqueue"


def test_consent_names_every_tuning_and_the_reboots():
    plan = make_plan(HTTP, rounds=3)
    hosts = {role: SimpleNamespace(name=f"my-{role}") for role in ("server", "client")}

    text = describe_changes(plan, SimpleNamespace(home="/opt/benchlab", **hosts))

    assert all(f"  {name} = " in text for arm in plan.arms for name in arm.configuration.tunings)
    assert "qdisc = pfifo_fast and noqueue" in text
    assert "my-server will REBOOT up to 7 times" in text
