"""The choice of slices, their groups and their budget, against stand-in agents."""

import itertools
from types import SimpleNamespace

import pytest

from benchlab.errors import HostUnreachable
from benchlab.experiments import load_experiment
from benchlab.model.run import Invocation
from benchlab.runner import loop
from benchlab.runner.launch import is_finished, measure, resume
from benchlab.store.folder import RunFolder
from tests.benchlab.made_up import answers, data_of, make_plan, text_of
from tests.benchlab.runner.stand_ins import STOLEN, stand_in_lab


@pytest.fixture
def lab(monkeypatch, tmp_path):
    seam, agents = stand_in_lab(monkeypatch)
    folder, server = RunFolder(tmp_path), agents["server"]
    clock = SimpleNamespace(monotonic=lambda: len(server.trials), sleep=lambda seconds: None)
    monkeypatch.setattr(loop, "time", clock)

    def run(*steps, rounds=2, **asked):
        plan = make_plan(load_experiment("http"), rounds=rounds, steps=steps, slices=True)
        measure(seam, plan.having(**asked), folder, Invocation(), print)
        return folder.read()

    def go_on():
        resume(seam, folder.read().manifest, folder, print)
        return folder.read()

    return SimpleNamespace(run=run, resume=go_on, folder=folder, **agents)


def test_variants_alternate_in_one_call_unless_a_reboot_lies_between_them(lab):
    run = lab.run("application", "mitigations", "noqueue")

    groups = [["control", "baseline", "application"], ["mitigations", "noqueue"]]
    assert sorted(lab.server.groups) == sorted(2 * groups)
    for name, mitigations, _ in lab.server.trials:
        assert mitigations == ("off" if name in groups[1] else None)
    assert (data_of(run)["method"], len(run.trials)) == ("slices", 10)


def test_a_tuning_that_cannot_change_under_a_running_server_has_a_call_of_its_own(lab):
    lab.run("locality", rounds=1)
    assert sorted(lab.server.groups) == [["control", "baseline"], ["locality"]]


def test_no_more_servers_run_at_once_than_the_host_has_room_for(lab):
    lab.server.tried_out = {"most_servers": 2}
    lab.run("application", "noqueue", rounds=1)
    assert lab.server.groups == [["control", "baseline"], ["application", "noqueue"]]


@pytest.mark.parametrize(
    ("tried_out", "reason"),
    [
        ({"slice_needed": 3}, "answers so slowly that a slice would last 3.0 s"),
        ({"idle_cores": 0.2}, "uses 20% of a CPU with no load"),
    ],
)
def test_a_server_that_slices_do_not_suit_gets_whole_trials_and_the_reason(lab, tried_out, reason):
    lab.server.tried_out |= tried_out
    run = lab.run("noqueue")
    assert (lab.server.groups, data_of(run)["method"], len(run.trials)) == ([], "whole-trials", 6)
    assert (reason in text_of(run), run.manifest.duration_seconds) == (True, 5)


def test_a_disturbed_round_is_made_again_as_a_whole(lab):
    lab.server.trouble = lambda request: STOLEN if len(lab.server.trials) < 2 else {}
    run = lab.run("noqueue", rounds=1)
    assert [each.retried for each in run.trials] == [True] * 3 + [False] * 3


def test_a_run_that_cannot_be_settled_keeps_to_its_time(lab):
    rates = itertools.cycle([500, 700, 600, 900])
    lab.client.play = lambda request, **_: answers(next(rates))
    data = data_of(lab.run("noqueue", rounds=None, time_asked=40))
    assert (data["rounds"], data["ended_early"], data["complete"]) == (13, False, True)


def test_rounds_alone_are_all_made_even_if_fewer_would_settle_it(lab):
    assert data_of(lab.run("noqueue", rounds=9))["rounds"] == 9


def test_a_lost_round_is_made_again_and_a_settled_run_ends(lab):
    def trouble(request):
        if len(lab.server.trials) == 7:
            raise HostUnreachable("the server is gone")
        return {}

    lab.server.trouble = trouble
    with pytest.raises(HostUnreachable):
        lab.run("noqueue", rounds=None, time_asked=1000)
    assert [each.round for each in lab.folder.read().trials] == [1, 1, 1, 2, 2, 2]

    lab.server.trouble = lambda request: {}
    data = data_of(lab.resume())
    assert (data["rounds"], data["ended_early"], is_finished(lab.folder)) == (5, True, True)
