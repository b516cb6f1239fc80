"""An export holds only what was shown to help."""

import pytest

from benchlab.analysis.summary import Summary
from benchlab.errors import BadInput
from benchlab.experiments import Experiment
from benchlab.export.selection import select
from benchlab.store.folder import RunFolder
from tests.benchlab.export.runs import HTTP, write_run
from tests.benchlab.stored import FORMAT_1

pytest_plugins = ["tests.fake_aws.fixtures"]

A, B, C, COMMON = (f"sysctl.vm.{name}" for name in ("a", "b", "c", "common"))
RENO = "sysctl.net.ipv4.tcp_congestion_control"


def own(**changes):
    """Steps a, b and c, which set one sysctl each unless they are changed."""
    steps = [
        {"name": name, "tunings": {f"sysctl.vm.{name}": 1}} | changes.get(name, {})
        for name in "abc"
    ]
    return Experiment(name="own", common={COMMON: 1}, steps=steps)


@pytest.fixture
def run_of(tmp_path):
    def make(*arguments, **options):
        write_run(tmp_path / "run", *arguments, **options)
        return Summary(RunFolder(tmp_path / "run").read())

    return make


def said(selection):
    return "\n".join(selection.messages)


@pytest.mark.parametrize("form", ["sh", "tuned", "cloud-init"])
def test_a_run_with_no_gain_says_change_nothing_and_writes_nothing(
    run_of, benchlab, tmp_path, form
):
    run_of(own(), {"a": 1, "b": 1, "c": 0.75})
    done = benchlab("export", "run", "--format", form)
    assert (done.status, done.out, done.err.startswith("Change nothing")) == (0, "", True)

    data = benchlab("export", "run", "--format", form, "--out", "files", "--json").data
    assert (data["change_nothing"], data["tunings"], data["files"]) == (True, {}, {})
    assert not (tmp_path / "files").exists()


def test_a_configuration_that_is_asked_for_has_all_but_its_risky_steps(run_of):
    run = run_of(own(b={"production": False}), {"a": 1, "b": 1, "c": 0.75})
    assert select(run, None, ["all"]).tunings == select(run, None, ["a"]).tunings == {}
    asked = select(run, "c", [])
    assert asked.tunings == {COMMON: 1, A: 1, C: 1}
    assert "c: it is included, and was a loss" in said(asked)
    assert select(run, "c", ["all"]).tunings == {COMMON: 1, A: 1, B: 1, C: 1}


@pytest.mark.parametrize("ablate", [False, True])
def test_steps_that_were_no_gain_and_the_common_sysctls_are_left_out(run_of, ablate):
    run = run_of(own(), {"a": 1, "b": 0.9, "c": 2}, ablate=ablate)
    found = select(run, None, [])
    assert found.tunings == {C: 1}
    assert {"baseline", "a"} <= found.left_out.keys()
    assert "not measured as such" in " ".join(found.notes)
    assert "--include" not in said(found)
    assert select(run, None, ["b", "baseline"]).tunings == {COMMON: 1, B: 1, C: 1}


@pytest.mark.parametrize(("rate", "cores"), [(1.5, 3), (0.8, 0.4)], ids=["faster", "cheaper"])
def test_a_trade_off_is_no_gain_and_is_named_with_both_figures(run_of, rate, cores):
    run = run_of(own(), {"b": rate}, cores={"b": cores})
    found = select(run, None, [])
    assert found.tunings == {A: 1, C: 1}
    figures = f"trade-off (rate {rate - 1:+.1%}, CPU per request {cores / rate - 1:+.1%})"
    assert figures in found.left_out["b"]
    assert f"b: it is included, and was a {figures}" in said(select(run, None, ["b"]))


def test_a_kept_step_is_named_with_its_gain_and_what_it_may_cost(run_of):
    found = select(run_of(own(a={"risk": "It uses more memory."})), None, [])
    line = "- a: its verdict was gain (+100.0%). It uses more memory."
    assert line in found.notes
    assert line in found.messages


def test_an_ablation_exports_exactly_what_two_steps_both_set(run_of):
    experiment = own(a={"tunings": {A: 1, C: 1}}, c={"tunings": {C: 1, RENO: "reno"}})
    run = run_of(experiment, ablate=True)
    assert select(run, None, ["all"]).tunings == {COMMON: 1, A: 1, B: 1, C: 1, RENO: "reno"}


def test_only_the_best_branch_is_exported(run_of):
    found = select(run_of(own(c={"after": "baseline"}), {"c": 8}), None, [])
    assert found.tunings == {C: 1}
    assert "no part of the best" in found.left_out["a"]


def test_a_condition_is_named_and_not_exported(run_of):
    found = select(run_of(own(a={"condition": True})), None, [])
    assert found.tunings == {B: 1, C: 1}
    assert "under these conditions: a" in said(found)


def test_a_step_that_only_undoes_a_loss_is_not_exported(run_of):
    run = run_of(own(b={"tunings": {A: 0}}), {"a": 0.5}, untouched={A: 0})
    assert select(run, None, []).tunings == {C: 1}


@pytest.mark.parametrize(("recovery", "expected"), [(1.5, {C: 1}), (3, {A: 2, C: 1})])
def test_a_gain_over_a_harmful_value_counts_only_if_it_outweighs_the_harm(
    run_of, recovery, expected
):
    run = run_of(own(b={"tunings": {A: 2}}), {"a": 0.5, "b": recovery})
    assert select(run, None, []).tunings == expected


def test_a_loss_is_not_exported_with_a_later_step_that_repeats_it(run_of):
    run = run_of(own(b={"tunings": {A: 1, B: 1}}), {"a": 0.9})
    assert select(run, None, []).tunings == {B: 1, C: 1}


def test_a_gain_keeps_the_harmless_settings_that_the_host_already_had(run_of):
    run = run_of(HTTP, untouched={"irqbalance": False}, steps=["locality"])
    assert select(run, None, []).tunings["irqbalance"] is False


def test_steps_that_helped_only_together_are_exported_only_when_asked_for(run_of):
    run = run_of(own(), dict.fromkeys("abc", 1.015))
    found = select(run, None, [])
    assert (found.tunings, "--configuration c exports" in said(found)) == ({}, True)
    assert select(run, "c", []).tunings.keys() >= {A, B, C}


def test_a_gain_in_the_server_alone_changes_nothing_on_the_host(run_of):
    found = select(run_of(HTTP, steps=["application", "packet-sockets"]), None, [])
    assert (found.tunings, found.options["calls"]) == ({}, "recv-send")
    assert said(found).startswith("Change nothing")
    assert "calls=recv-send" in said(found)
    assert "ss -0p" in said(found)


def test_a_risk_belongs_to_the_step_whichever_settings_the_host_took(run_of):
    refused = ["adaptive-rx", "rx-usecs", "tx-usecs"]
    run = run_of(HTTP, refused=refused, steps=["locality", "last-drops"])
    found = select(run, None, [])
    assert found.tunings.keys() == {"irqbalance", "irq-affinity", "xps"}
    assert "static moderation" in found.left_out["last-drops"]
    assert select(run, None, ["last-drops"]).tunings[RENO] == "reno"


@pytest.mark.parametrize("baseline", ["2021", "stock"])
def test_a_firewall_that_the_measured_host_lacked_is_never_turned_off(run_of, baseline):
    untouched = {"firewall": False, "conntrack-rule": False}
    run = run_of(HTTP, untouched=untouched, steps=["netfilter", "noqueue"], baseline=baseline)
    for name in (None, "noqueue"):
        assert said(select(run, name, [])).endswith("--include noqueue")
        assert "firewall" not in select(run, name, ["all"]).tunings


def test_a_stored_run_keeps_the_firewall_and_refuses_a_step_that_was_not_applied():
    run = Summary(RunFolder(FORMAT_1).read())
    assert select(run, None, []).tunings == {}
    # Its steps changed only the server's options, and the common sysctls go with the baseline.
    assert select(run, "io-uring", ["netfilter"]).tunings.keys() <= {"conntrack-rule"}
    with pytest.raises(BadInput, match="mitigations was not applied"):
        select(run, "io-uring", ["mitigations"])
