from types import SimpleNamespace

import pytest

from benchlab.designs import design_of
from benchlab.errors import BadInput, BenchlabError
from benchlab.experiments import load_experiment
from benchlab.runner.consent import describe_changes
from benchlab.seam import Lab
from tests.benchlab.made_up import make_plan, probed

HTTP = load_experiment("http")
STEPS = [step.name for step in HTTP.steps]


def batches(plan):
    return design_of(plan).batches()


def order(plan, seed):
    return [
        [(each.round, each.variant.id) for each in batch.trials if not each.is_profile]
        for batch in batches(plan.having(seed=seed))
    ]


def fitted(plan, refused=(), untouched=(), status="unsupported"):
    """To a host that takes all but `refused`, which are names or (name, value) pairs."""

    def outcome(name, value):
        return {"status": status if {name, (name, value)} & set(refused) else "ok", "detail": "no"}

    return probed(plan, outcome, untouched)


def by_name(items):
    return {each.name: each for each in items}


def test_the_ladder_adds_each_step_to_the_one_before():
    plan = make_plan(HTTP)
    assert list(by_name(plan.variants)) == ["baseline", "control", *STEPS]
    assert [(c.before, c.after) for c in plan.contrasts] == [
        ("baseline", "control"),
        *zip(["baseline", *STEPS], STEPS, strict=False),
        ("baseline", STEPS[-1]),
    ]
    assert by_name(plan.variants)["netfilter"].steps == STEPS[:4]


def test_an_ablation_takes_each_step_from_the_full_set():
    plan = make_plan(HTTP, steps=["NoQueue", "application"], ablate=True)
    assert {name: each.steps for name, each in by_name(plan.variants).items()} == {
        "baseline": [],
        "control": [],
        "full": ["application", "noqueue"],
        "without-application": ["noqueue"],
        "without-noqueue": ["application"],
    }
    noqueue = by_name(plan.contrasts)["noqueue"]
    assert (noqueue.before, noqueue.after) == ("without-noqueue", "full")
    assert noqueue.changes == {"qdisc": ("pfifo_fast", "noqueue")}


def test_no_steps_is_the_baseline_twice_and_stock_is_untouched():
    baseline, control = make_plan(HTTP, "stock", steps=[]).variants
    assert baseline.settings == control.settings == {}


def test_a_misspelt_step():
    with pytest.raises(BadInput, match="Did you mean netfilter"):
        make_plan(HTTP, steps=["netfiltr"])


@pytest.mark.parametrize("ablate", [False, True])
def test_what_a_host_cannot_take_costs_no_trial_and_no_reboot(ablate):
    asked = make_plan(HTTP, ablate=ablate)
    plan = fitted(asked, {"boot.mitigations", "irq-affinity", "irq-suspend-timeout"})
    rows = by_name(plan.contrasts)
    assert [name for name in rows if rows[name].not_applied] == [
        "mitigations",
        "interrupt-suspension",
    ]
    assert len(plan.variants) == len(asked.variants) - 2
    assert len(batches(plan)) == plan.rounds
    assert rows["locality"].unsupported == {"irq-affinity": "no"}
    for each in plan.variants:
        assert "irq-affinity" not in each.tunings
        assert each.options.get("prefer_polling") != "on"
    assert rows["audit-seccomp"].before == ("without-audit-seccomp" if ablate else "application")


def test_a_refused_value_leaves_the_earlier_one_in_force():
    plan = fitted(make_plan(HTTP), {("tx-usecs", 300)})
    assert by_name(plan.variants)["last-drops"].tunings["tx-usecs"] == 256


def test_a_step_that_the_host_already_has_is_not_measured():
    asked = make_plan(HTTP, "stock", steps=["packet-sockets", "noqueue"])
    plan = fitted(asked, untouched={"packet-socket": "False", "qdisc": "fq_codel"})
    _, sockets, noqueue = plan.contrasts
    assert sockets.not_applied == "the host already has these settings"
    assert (noqueue.before, noqueue.changes) == ("baseline", {"qdisc": ("fq_codel", "noqueue")})
    assert not noqueue.recreated


def test_a_value_that_fails_stops_the_run_before_any_trial():
    with pytest.raises(BenchlabError, match="In locality, xps failed"):
        fitted(make_plan(HTTP), {"xps"}, status="failed")


def test_each_round_visits_everything_once_in_shuffled_groups_that_share_a_boot():
    plan = make_plan(HTTP, rounds=40, steps=["application", "mitigations", "noqueue"])
    found = order(plan, seed=1)
    for number in range(1, 41):
        groups = [sorted(name for _, name in visit) for visit in found if visit[0][0] == number]
        assert sorted(groups) == [
            ["application", "baseline", "control"],
            ["mitigations", "noqueue"],
        ]
    assert len({tuple(name for _, name in visit) for visit in found[::2]}) == 6 + 2
    assert order(plan, seed=1) == found != order(plan, seed=2)


def test_consent_names_every_tuning_the_reboots_and_the_risks():
    plan = make_plan(HTTP, rounds=3)
    hosts = {role: SimpleNamespace(name=f"my-{role}") for role in ("server", "client")}

    text = describe_changes(plan, Lab("ssh", "", server_address="", **hosts))

    for each in (*plan.variants, plan.client):
        assert all(f"  {name} = " in text for name in each.tunings)
    assert "qdisc = pfifo_fast and noqueue" in text
    assert "my-server will REBOOT up to 7 times" in text
    assert "my-client will REBOOT up to 2 times" in text
    assert "relabel" in text
    assert "Risk of netfilter: The host has no firewall" in text


def test_an_ablation_of_http_leaves_no_step_idle_without_saying_so():
    plan = make_plan(HTTP, ablate=True)
    rows, configurations = by_name(plan.contrasts), by_name(plan.variants)
    assert (rows["io-uring"].before, rows["io-uring"].after) == ("full", "io-uring")
    assert "engine" not in configurations["full"].options
    assert rows["interrupts"].overridden == ["adaptive-rx", "tx-usecs"]
    assert rows["interrupt-suspension"].overridden == []


def test_selinux_is_off_on_every_step_and_the_lab_boots_into_the_upper_ones_parameters():
    plan = make_plan(HTTP)
    assert {each.tunings["boot.selinux"] for each in plan.variants} == {"0"}
    assert len(batches(plan)) == 2 * plan.rounds
    for name in HTTP.sets:
        assert HTTP.tuning_set(name).boot_parameters == plan.variants[-1].boot_parameters
