"""A run on a rented lab that is slower than the allowances, on a simulated clock."""

import json
import re
from datetime import timedelta
from pathlib import Path

import pytest

from tests.benchlab.runner.stand_ins import STOLEN

pytest_plugins = ["tests.fake_aws.fixtures", "tests.benchlab.runner.rented"]
SPENT = {"counters": {"pps_allowance_exceeded": 1e6}}


@pytest.fixture
def slow(rented):
    rented.minutes_left, rented.noise = 52, 0.1  # So that nothing is settled early.
    rented.call_seconds, rented.trial_seconds, rented.reboot_seconds = 6, 13, 90
    return rented


@pytest.fixture
def run(benchlab, rented):
    return lambda *words: benchlab("run", *words, "--on=aws", "--out=out", "--json")


def minutes_to_spare(rented):
    return (rented.ends - rented.now(None)).total_seconds() / 60


@pytest.mark.parametrize("words", [(), ("frameworks", "--rounds=8")])
def test_it_ends_after_the_last_whole_round_that_fits(slow, run, benchlab, words):
    slow.minutes_left = 44 if words else 52

    done = run(*words)

    rounds = done.data["rounds"]
    assert (done.status, done.data["complete"], 5 <= rounds < 8) == (0, True, True)
    assert {each["round"] for each in done.data["trials"]} == set(range(1, rounds + 1))
    # Another round needs ten minutes, with its margin and the putting back.
    assert 0.9 < minutes_to_spare(slow) < 10
    assert (slow.server.running, Path("out/unfinished").exists()) == ("off", False)
    assert "so it will end after round" in done.err.partition("Round 2/8")[0]
    assert re.findall(r"will end after round (\d) of 8", done.err)[-1] == str(rounds)
    assert f"The lab had time for {rounds} of the 8 rounds." in Path("out/report.html").read_text()
    assert "already complete" in benchlab("run", "--resume", "out").err


def test_the_extension_that_it_offers_saves_every_round_of_the_same_run(slow, run, capsys):
    said = []

    def extend_in_the_second_round(server):
        if len(slow.trials) >= 20 and not said:
            said.append(capsys.readouterr().err)
            slow.ends += timedelta(minutes=int(re.findall(r"benchlab extend (\d+)m", said[0])[-1]))
        return {}

    slow.trouble = extend_in_the_second_round
    done = run()

    assert (done.data["rounds"], "All 8 rounds now fit" in done.err) == (8, True)
    assert "rounds_planned" not in json.loads(Path("out/run.json").read_text())


def test_a_lab_that_slows_down_within_a_round_is_still_put_back_in_time(slow, run):
    def slow_down(server):
        if len(slow.trials) >= 72:
            slow.trial_seconds = 50
        return {}

    slow.trouble = slow_down
    done = run()

    assert (done.status, done.data["complete"], done.data["rounds"] in (5, 6)) == (0, True, True)
    assert (slow.server.running, minutes_to_spare(slow) > 0) == ("off", True)


def test_a_repeat_that_the_lab_has_no_time_for_is_not_begun(slow, run):
    slow.minutes_left, slow.trial_seconds = 200, 60

    def steal_near_the_end(request):
        if len(slow.trials) > 28 and len(slow.server.groups[-1]) > 4:
            slow.sleep(max(0, 60 * (minutes_to_spare(slow) - 4)))
            return STOLEN
        return {}

    slow.server.trouble = steal_near_the_end
    done = run()

    last = done.data["trials"][-1]
    assert (done.status, done.data["complete"], last["retried"]) == (0, True, True)
    assert done.data["rounds"] == last["round"] - 1
    assert (slow.server.running, minutes_to_spare(slow) > 0) == ("off", True)


def test_with_no_time_for_one_round_it_can_be_resumed_after_an_extension(slow, run):
    slow.trial_seconds = 240
    done = run()
    assert (done.status, "benchlab extend" in done.error, "--resume" in done.err) == (1, True, True)
    assert (slow.server.running, minutes_to_spare(slow) > 0) == ("off", True)


def test_the_default_run_begins_with_time_for_three_rounds_and_a_given_number_does_not(rented, run):
    rented.minutes_left = 30
    assert "benchlab extend" in run("--rounds=8").error
    assert "To keep them all, run this meanwhile: benchlab extend" in run().err


def test_a_spent_packet_allowance_gets_a_pause_and_another_try(rented, run):
    rented.server.trouble = lambda request: SPENT if len(rented.trials) == 2 else {}
    done = run("--steps=noqueue", "--rounds=2", "--whole-trials")
    second, third = done.data["trials"][1:3]
    assert (second["retried"], second["reasons"]) == (
        True,
        ["pps_allowance_exceeded grew on the server"],
    )
    assert (third["configuration"], third["lower_bound"]) == (second["configuration"], [])
    assert "isolated-server" not in Path("out/report.html").read_text()


@pytest.mark.parametrize(("flags", "repeated"), [(["--whole-trials"], 2), ([], 2 * 3)])
def test_if_pauses_do_not_help_they_stop_and_the_report_names_the_preset(
    rented, run, flags, repeated
):
    rented.server_type, rented.server.trouble = "c5n.xlarge", lambda request: SPENT
    trials = run("--steps=noqueue", "--rounds=2", *flags).data["trials"]
    assert [each["retried"] for each in trials] == [True] * repeated + [False] * 6
    assert all(each["valid"] and each["lower_bound"] for each in trials[repeated:])
    assert "-c preset=isolated-server" in Path("out/report.html").read_text()
