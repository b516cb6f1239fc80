"""benchlab capacity, and what the other commands make of its folder."""

import csv
import io
import json
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from benchlab.errors import HostUnreachable
from benchlab.paths import PROJECT
from benchlab.runner.estimate import MOST_COOL_DOWNS
from benchlab.seam import CloudDetails
from tests.benchlab.capacity.servers import Queue, open_loop
from tests.benchlab.made_up import answers
from tests.benchlab.runner.stand_ins import STOLEN
from tests.benchlab.stored import FORMAT_1

pytest_plugins = ["tests.fake_aws.fixtures", "tests.benchlab.capacity.fixtures"]


def prose(text):
    return " ".join(text.split())


def test_it_answers_for_the_baseline_and_every_step_each_in_its_own_boot(simulated):
    done = simulated.search("--json")

    baseline, tuned = done.data["configurations"]
    assert (done.status, done.data["complete"]) == (0, True)
    assert 57_000 < baseline["rate"] <= 60_000
    assert 238_000 < tuned["rate"] <= 250_000
    assert tuned["description"].endswith("io-uring")
    assert set(simulated.server.trials) == {("baseline", None, 1), ("tuned", "off", 2)}
    assert not (simulated.folder / "unfinished").exists()


def test_configurations_that_share_a_boot_take_turns(simulated):
    simulated.search("--steps", "noqueue")
    assert [name for name, *_ in simulated.server.trials[:4]] == ["baseline", "tuned"] * 2
    assert (simulated.server.boots, simulated.server.running) == (2, "off")


@pytest.mark.parametrize("error", ["status", "read"])
def test_a_server_that_turns_excess_load_away_has_the_capacity_at_which_it_does_not(
    simulated, error
):
    def shedding(rate):
        if rate and rate <= 20_000:
            return Queue(60_000, 100_000)(rate)
        return answers(rate or 100_000, errors={error if rate else "status": 1000})

    simulated.servers["baseline"] = shedding
    (found,) = simulated.search("--json", "--steps", "none").data["configurations"]

    assert (found["verdict"], 19_000 <= found["rate"] <= 20_000) == ("found", True)


def test_other_commands_read_its_folder(simulated, benchlab):
    first = simulated.search("--steps", "none", caveat="Rates here mean nothing.")
    derived = {name: simulated.folder / name for name in ("summary.json", "report.html")}
    before = {name: path.read_text() for name, path in derived.items()}
    for path in derived.values():
        path.unlink()

    assert benchlab("report", "run").out == first.out
    assert {name: path.read_text() for name, path in derived.items()} == before
    assert "tuned" not in first.out
    assert "Rates here mean nothing." in first.out
    assert "benchlab capacity http --on aws --baseline 2021 --steps none --p99 1000us" in prose(
        before["report.html"]
    )
    rows = list(csv.DictReader(io.StringIO(benchlab("report", "run", "--csv").out)))
    assert (rows[0]["phase"], rows[-1]["kept"]) == ("ceiling", "True")
    done = benchlab("export", "run")
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert "capacity search" in done.err
    assert "they have different labs, loads" in prose(benchlab("compare", FORMAT_1, "run").out)


@pytest.mark.parametrize("count", [1, 9, 30])
def test_a_resumed_search_makes_the_trials_of_an_unbroken_one(simulated, benchlab, count):
    def lose_connection(request):
        if len(simulated.server.trials) == count:
            simulated.server.trouble = lambda request: {}
            simulated.line.put("baseline")  # The client is waiting for the server.
            raise HostUnreachable("the server is gone")
        return {}

    whole = simulated.search("--json", "--out=whole").data
    simulated.server.trials, simulated.server.trouble = [], lose_connection
    assert "run --resume run" in simulated.search().err
    assert "another --p99" in benchlab("capacity", "--p99=2ms", "--resume=run").error

    resumed = benchlab("capacity", "--resume=run", "--json").data

    for trial in (*resumed["trials"], *whole["trials"]):
        del trial["wall_seconds"]
    assert (resumed["trials"], resumed["complete"]) == (whole["trials"], True)
    assert resumed["configurations"] == whole["configurations"]
    assert "already complete" in benchlab("run", "--resume=run").err


def test_compare_judges_the_capacities_of_two_kinds_of_server(simulated, benchlab):
    folders = []
    for kind, capacity in (("c6in", 40_000), ("c6gn", 80_000)):
        for launch, luck in enumerate((1, 1.06, 0.94)):
            simulated.servers["baseline"] = Queue(capacity * luck, 100_000)
            simulated.server.facts = simulated.server.facts.having(id=f"{kind}{launch}")
            cloud = CloudDetails("us-east-2", f"{kind}.xlarge", "c6in.4xlarge", 1, "", None, str)
            folders.append(f"{kind}{launch}")
            simulated.search("--steps=none", f"--out={folders[-1]}", cloud=cloud)

    results = benchlab("compare", *folders, "--json").data["results"]

    (rate,) = (each for each in results if each["measure"] == "rate")
    assert (rate["verdict"], rate["change"]) == ("better", pytest.approx(1, abs=0.1))
    assert 37_000 < rate["first"]["value"] <= 40_000


@pytest.mark.parametrize(
    ("server", "status", "said"),
    [
        (Queue(-20_000, 100_000), 0, "at no rate that was tried; its lowest p99 was 1.203 ms"),
        (Queue(100, 150), 1, "try --duration 74s"),
        (lambda rate: answers(errors={"status": 1}), 1, "no trial at a fixed rate was valid"),
        (
            lambda rate: (
                open_loop(rate, 9000 if rate > 5e4 else 500, cpu_limited=rate > 5e4)
                if rate
                else answers(1e5)
            ),
            0,
            "the server may do more: twrk was short of CPU",
        ),
    ],
)
def test_it_says_why_there_is_no_plain_answer(simulated, server, status, said):
    simulated.servers["baseline"] = server
    done = simulated.search("--steps", "none")
    assert done.status == status
    assert said in prose(done.out)


@pytest.mark.parametrize(("ending", "status"), [(KeyboardInterrupt(), 130), (HostUnreachable(), 1)])
def test_cut_short_it_puts_the_hosts_back_and_reports_what_it_has(simulated, ending, status):
    def end_in_the_next_reboot(request):
        simulated.server.faults = {"stage" if status == 1 else "await_boot": ending}
        return {}

    simulated.server.trouble = end_in_the_next_reboot
    done = simulated.search()

    assert done.status == status
    assert (simulated.server.is_down, simulated.server.running) == (False, "off")
    assert "The baseline kept p99" in done.out
    assert "The tuned server has no answer" in (simulated.folder / "report.html").read_text()


def test_a_lab_that_stays_disturbed_ends_the_search_as_it_does_a_run(simulated):
    simulated.server.trouble = lambda request: STOLEN
    done = simulated.search()
    assert (done.status, len(simulated.server.trials)) == (1, 4 + MOST_COOL_DOWNS)
    assert "4 invalid trials in a row" in done.err


@pytest.mark.parametrize("busy_cores", [1.6, 2.5])
def test_it_warns_of_other_programs_on_a_shared_machine(simulated, busy_cores):
    simulated.server.trouble = lambda request: {"cpu": {"host_cores": busy_cores}}
    done = simulated.search("--steps", "none", shares_machine=True)
    for text in (done.out, (simulated.folder / "report.html").read_text()):
        assert ("other programs kept this machine busy" in text) == (busy_cores > 2)


def test_a_rented_lab_must_have_time_for_the_longest_search(simulated):
    ends = datetime.now(UTC) + timedelta(minutes=15)
    rental = CloudDetails("us-east-2", "c5n.xlarge", "c5n.4xlarge", 1, "", ends, "extend {}".format)
    done = simulated.search(cloud=rental)
    assert (done.status, simulated.server.boots, simulated.folder.exists()) == (1, 0, False)
    assert "run: extend " in done.err


def test_the_users_own_machines_reboot_only_as_they_agreed(simulated):
    refused = simulated.search(borrowed=True, answers=["n"])
    assert (refused.status, simulated.server.boots, simulated.folder.exists()) == (1, 0, False)
    assert "boot.mitigations = off" in refused.err
    assert "REBOOT up to 3 times" in refused.err

    simulated.server.running = "something else"
    assert simulated.search(borrowed=True, answers=["y"]).status == 0
    assert simulated.server.boots <= 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--p99"),
        (["--p99", "1"], "Give a unit, as in 1ms"),
        (["--p99", "-1ms"], "Give a unit, as in 1ms"),
        (["--p99", "0ms"], "Give a limit such as"),
        (["--p99", "2s"], "times out after 2s"),
        (["--p99", "30s", "--on", "vm"], "times out after 30s"),
        (["--p99", "1ms", "--steps", "nope"], "no step 'nope'"),
        (["--p99", "1ms", "--region", "us-east-2"], "Add --on aws"),
        (["--p99", "1ms", "--out", FORMAT_1], "is not empty"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(benchlab, arguments, message):
    done = benchlab("capacity", *arguments)
    assert (done.status, done.out) == (2, "")
    assert message in done.err
    assert "Lab:" not in done.err


# No reply comes within 1 µs, so that search ends with its sweep.
@pytest.mark.usefixtures("steady_machine")
@pytest.mark.full
@pytest.mark.parametrize("limit", ["1us", "200ms"])
def test_a_real_search_in_the_local_lab(tmp_path, limit):
    """A busy machine may keep no rate, so this asks only that the answer fits the trials."""
    options = ["--p99", limit, "--steps", "none", "--duration", "200ms", "--json"]
    command = [PROJECT / "scripts/benchlab", "capacity", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    summary = json.loads(done.stdout)
    (found,), trials = summary["configurations"], summary["trials"]
    assert done.returncode == (0 if found["lowest_p99"] else 1), done.stderr
    assert found["complete"], done.stderr
    assert found["ceiling"] > 0
    assert found["rate"] is None or limit != "1us"
    for trial in trials:
        if trial["valid"] and trial["rate"] and not trial["errors"]["timeout"]:
            assert trial["samples"] == pytest.approx(0.2 * trial["rate"], rel=0.01)
    proof = [t for t in trials if (t["phase"], t["rate"]) == ("confirm", found["rate"])]
    assert [t["kept"] for t in proof if t["valid"]] == [True] * 5 * bool(found["rate"])
    (page,) = tmp_path.glob("runs/*/report.html")
    assert "do not predict EC2" in page.read_text()
