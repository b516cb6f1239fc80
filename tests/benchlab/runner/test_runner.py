"""Reboots, retries, resuming and putting back, against agents that only keep a command line."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from benchlab.calls import Outcome
from benchlab.errors import BadInput, BenchlabError, HostUnreachable
from benchlab.experiments import load_experiment
from benchlab.findings.limits import disturbed
from benchlab.model.run import Invocation
from benchlab.runner.estimate import MOST_COOL_DOWNS
from benchlab.runner.launch import is_finished, measure, resume
from benchlab.store.folder import RunFolder
from tests.benchlab.made_up import data_of, make_plan, text_of
from tests.benchlab.runner.stand_ins import STOLEN, stand_in_lab


@pytest.fixture
def lab(monkeypatch, tmp_path):
    seam, agents = stand_in_lab(monkeypatch)
    said, folder = [], RunFolder(tmp_path)

    def run(seed=0, steps=("mitigations", "noqueue"), **differences):
        plan = make_plan(load_experiment("http"), rounds=6, steps=steps)
        measure(
            replace(seam, **differences), plan.having(seed=seed), folder, Invocation(), said.append
        )

    def go_on():
        resume(seam, folder.read().manifest, folder, said.append)

    return SimpleNamespace(run=run, resume=go_on, said=said, folder=folder, **agents)


def lose_connection_at(lab, count):
    def trouble(request):
        if len(lab.server.trials) == count:
            raise HostUnreachable("the server is gone")
        return {}

    lab.server.trouble = trouble
    with pytest.raises(HostUnreachable):
        lab.run()
    lab.server.trouble = lambda request: {}


@pytest.mark.parametrize("seed", range(4))
def test_each_trial_has_its_own_kernel_parameters_and_each_round_fresh_boots(lab, seed):
    lab.run(seed)

    for name, mitigations, _ in lab.server.trials:
        assert mitigations == (None if name in ("baseline", "control") else "off")
    assert len({boot for _, _, boot in lab.server.trials}) == 12
    assert (lab.server.running, lab.client.boots) == ("off", 0)
    assert lab.folder.read().profiles.keys() == {"baseline", "mitigations", "noqueue"}


def test_a_client_with_its_mitigations_on_reboots_once_before_the_trials_and_once_after(lab):
    client, call = lab.client, lab.client.call
    client.facts, client.running = client.facts.having(command_line=""), None

    def as_borrowed(request, *others):
        answer = call(request, *others)
        if request.call == "release":
            client.next_boot = None
            return answer.having(needs_reboot=client.running is not None)
        return answer

    client.call = as_borrowed
    lab.run()

    assert {trial[1:] for trial in client.trials} == {("off", 1)}
    assert (client.running, client.boots) == (None, 2)


def test_what_a_client_cannot_take_is_named_and_left_out_of_the_record(lab):
    lab.client.probed = {"irq-affinity": Outcome(status="failed", detail="no queue interrupt")}

    lab.run()

    recorded = lab.folder.read().manifest.client.tunings
    assert ("irq-affinity" in recorded, recorded["rx-usecs"], recorded["xps"]) == (False, 0, True)
    assert "The client goes without irq-affinity: no queue interrupt" in lab.said


def test_with_no_kernel_parameter_to_compare_it_reboots_only_there_and_back(lab):
    lab.run(steps=["noqueue"])
    assert lab.server.boots == 2


def test_a_reboot_into_another_kernel_ends_the_run_before_it_is_measured(lab):
    lab.server.updated_kernel = "6.13"
    with pytest.raises(BenchlabError, match=r"into kernel 6\.13 from 6\.12"):
        lab.run()
    assert not any(boots for _, _, boots in lab.server.trials)
    assert lab.server.running == "off"


@pytest.mark.parametrize("seed", range(4))
def test_a_parameter_that_the_kernel_does_not_know_ends_the_run_before_it_is_measured(lab, seed):
    unknown = {"name": "boot.mitigations", "status": "failed", "detail": "it is not known"}
    lab.server.outcomes_when_booted = [unknown]
    with pytest.raises(BenchlabError, match=r"boot\.mitigations failed: it is not known"):
        lab.run(seed)
    assert not any(mitigations for _, mitigations, _ in lab.server.trials)


def test_progress_has_the_round_the_step_and_the_time_left(lab):
    lab.run()
    last = [line for line in lab.said if line.startswith("Round")][-1].split()
    assert last == ["Round", "6/6", "0:00", "left", lab.server.trials[-1][0], "600", "requests/s"]


@pytest.mark.parametrize("count", [0, 1, 4, 13, 23])
def test_a_resumed_run_has_the_trials_of_an_unbroken_one(lab, count):
    lose_connection_at(lab, count)
    assert len(lab.folder.read().trials) == count
    assert not is_finished(lab.folder)

    lab.resume()

    run = lab.folder.read()
    assert (is_finished(lab.folder), len(run.profiles)) == (True, 3)
    lab.folder.path.joinpath("trials.jsonl").unlink()
    lab.run()
    again, resumed = (
        [t.having(wall_seconds=0) for t in r.trials] for r in (lab.folder.read(), run)
    )
    assert again == resumed


@pytest.mark.parametrize("cut", [1, 40])
def test_a_line_that_was_cut_short_costs_at_most_its_own_trial(lab, cut):
    lose_connection_at(lab, 5)
    path = lab.folder.path / "trials.jsonl"
    path.write_bytes(path.read_bytes()[:-cut])
    lab.resume()
    run = lab.folder.read()
    assert (len(run.trials), run.damage, len(lab.server.trials)) == (24, [], 24 + (cut > 1))


@pytest.mark.parametrize("fact", ["id", "kernel", "cpus", "source"])
def test_it_does_not_resume_on_other_hosts(lab, fact):
    lose_connection_at(lab, 3)
    lab.client.facts = lab.client.facts.having(**{fact: "other"})
    with pytest.raises(BadInput, match=r"The client .* would not compare"):
        lab.resume()
    assert len(lab.folder.read().trials) == 3


def test_a_stolen_trial_is_kept_and_made_again(lab):
    lab.server.trouble = lambda request: STOLEN if len(lab.server.trials) == 2 else {}
    lab.run()
    trials = lab.folder.read().trials
    assert [trial.valid for trial in trials] == [True] * 2 + [False] + [True] * 22
    assert trials[2].variant == trials[3].variant


def test_a_disturbed_trial_is_made_again_and_counts_only_if_that_persists(lab):
    lab.server.trouble = lambda request: {"cpu": {"host_cores": 3}} if lab.server.trials else {}
    lab.run(shares_machine=True)

    run = lab.folder.read()
    states = [(each.has(disturbed), each.retried, each.valid) for each in run.trials[:4]]
    assert states == [(False, False, True), *[(True, True, False)] * 2, (True, False, True)]
    assert data_of(run)["disturbed"] == 23
    assert text_of(run).startswith("Other programs kept this machine busy during 23 trials")


def test_retries_are_bounded_and_a_hopeless_run_stops(lab):
    lab.server.trouble = lambda request: STOLEN
    with pytest.raises(BenchlabError, match=r"4 invalid trials in a row: .* stolen"):
        lab.run()
    assert len(lab.server.trials) == 4 + MOST_COOL_DOWNS


def test_a_step_that_breaks_the_server_does_not_end_the_run(lab):
    broken = {"error": "it exited", "caused_by_peer": False}
    lab.server.trouble = lambda request: (
        broken if request.configuration.tunings.get("boot.mitigations") else {}
    )
    lab.run(steps=["application", "mitigations", "netfilter", "locality", "noqueue"])
    assert is_finished(lab.folder)


def test_a_lost_client_still_has_the_server_put_back(lab):
    lab.client.faults = dict.fromkeys(("trial", "release"), HostUnreachable("client is gone"))

    with pytest.raises(HostUnreachable):
        lab.run(seed=1)

    assert lab.server.running == lab.server.next_boot == "off"
    assert "client may still be tuned" in lab.said[-1]


def test_a_failure_to_put_back_fails_the_run(lab):
    lab.server.faults = {"release": HostUnreachable("timed out")}

    with pytest.raises(BenchlabError, match="server may still be tuned: timed out"):
        lab.run()
    assert not is_finished(lab.folder)

    lab.server.faults = {}
    lab.resume()
    assert (is_finished(lab.folder), lab.server.running, len(lab.server.trials)) == (
        True,
        "off",
        24,
    )


def test_ctrl_c_during_a_reboot_waits_for_the_host_and_puts_it_back(lab):
    lab.server.faults = {"await_boot": KeyboardInterrupt()}
    with pytest.raises(KeyboardInterrupt):
        lab.run()
    assert (lab.server.is_down, lab.server.running, lab.server.next_boot) == (False, "off", "off")
