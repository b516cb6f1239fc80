"""Runs with several servers, from the command line to their files."""

import csv
import io
import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from benchlab.errors import HostUnreachable
from tests.benchlab.capacity.servers import Queue
from tests.benchlab.made_up import answers

pytest_plugins = ["tests.fake_aws.fixtures", "tests.benchlab.runner.rented"]
SERVERS = ("tserve", "gnet", "hyper", "newcomer")
STEPS = ["boot-parameters", "sched-fifo", "ena", "rss-xps", "sysctls", "noqueue-reno"]


@pytest.fixture
def run(benchlab, rented):
    return lambda *words: benchlab("run", *words, "--on", "aws", "--out", "out")


def places(data):
    return {each["server"]: each["places"] for each in data["ranking"]["tuned"]}


def stop_after(rented, count):
    def trouble(server):
        if len(rented.trials) > count:
            raise HostUnreachable("the client is gone")
        return {}

    rented.trouble = trouble


def test_every_folder_is_measured_untouched_and_fully_tuned_and_ranked(run, rented, benchlab):
    done = run("frameworks", "--json", "--rounds=8")

    ends = [(name, end) for name in SERVERS for end in ("baseline", "full")]
    made = [(server, wanted.name) for server, wanted, _ in rented.trials]
    assert Counter(made) == dict.fromkeys([*ends, ("tserve", "control")], 8)
    assert len({tuple(made[start : start + 9]) for start in range(0, 72, 9)}) > 1
    for (_, wanted, _), (_, booted, _) in zip(rented.trials, rented.server.trials, strict=True):
        given = wanted.options, wanted.tunings.get("qdisc"), booted
        if wanted.name == "full":
            assert given == ({"scheduler": "fifo"}, "noqueue", "off")
        else:
            assert (given, wanted.tunings) == (({}, None, None), {})
    assert len({boot for _, _, boot in rented.server.trials}) == 16
    assert places(done.data) == {
        "tserve": [1, 1],
        "gnet": [2, 3],
        "hyper": [2, 3],
        "newcomer": [4, 4],
    }
    for each in done.data["servers"].values():
        assert (each["total"]["verdict"], round(each["total"]["gain"], 1)) == ("gain", 0.2)
    assert Path("out/profiles/hyper/full.folded").exists()

    text = benchlab("report", "out").out
    assert re.search(r"Req/s +Req/server CPU-s +p99 ms +Interval of Req/s +Untuned", text)
    assert re.search(
        r"2-3 +hyper( +5[\d,]+){2} +0.4\d+ +5[\d,]+ to 5[\d,]+ +4[\d,]+ +2-3 +\+\d\d.* gain\n", text
    )
    assert "(tserve untuned, against itself)" in text
    rows = csv.DictReader(io.StringIO(benchlab("report", "out", "--csv").out))
    assert [(row["server"], row["configuration"]) for row in rows] == made


def test_named_servers_get_the_ladder_their_own_warm_up_and_one_baseline(run, rented):
    Path("lab.toml").write_text('[servers.mine]\nrun = "./mine {port}"\nwarmup = "7s"')
    rented.rates["mine"] = 1e3

    done = run("http", "--server", "Mine, tserve", "--server", "mine", "--rounds", "2", "--json")

    assert {(server, warmup) for server, _, warmup in rented.trials} == {("mine", 7), ("tserve", 1)}
    assert all(not each.tunings for _, each, _ in rented.trials if each.name == "baseline")
    for each in done.data["servers"].values():
        assert {"control", "locality"} < {step["name"] for step in each["steps"] if step["pairs"]}
    command = json.loads(Path("out/run.json").read_text())["commands"][-1]
    assert "--server mine,tserve --on aws --baseline stock --rounds 2" in command


def test_one_named_server_is_a_run_like_any_other_from_the_untouched_host(run):
    data = run("frameworks", "--server", "tserve", "--rounds", "1", "--json").data
    about = json.loads(Path("out/run.json").read_text())
    assert [step["name"] for step in data["steps"]] == ["control", *STEPS]
    assert (about["format"], about["baseline"], "server" in data["trials"][0]) == (
        3,
        "stock",
        False,
    )
    assert "frameworks --server tserve" in about["commands"][-1]


def test_servers_that_fail_are_reported_and_the_rest_go_on(run, rented):
    rented.broken = {("gnet", "build-server"): ["no go\x1b[2J"], ("hyper", "try-server"): ["panic"]}

    done = run("frameworks", "--rounds", "2")

    assert (done.status, {each[0] for each in rented.trials}) == (0, {"tserve", "newcomer"})
    assert "gnet: build-server failed. Its last lines:\n  | no go?[2J" in done.err
    assert "hyper: try-server failed." in Path("out/report.html").read_text()
    assert not [each for each in Path("out").glob("*.*") if "panic" in each.read_text()]


def test_a_named_server_that_fails_gives_exit_status_1_after_the_report(run, rented):
    rented.broken = {("gnet", "build-server"): ["no"]}
    rented.trouble = lambda server: {"errors": {"timeout": server == "hyper"}}
    done = run("frameworks", "--server", "tserve,gnet,hyper", "--rounds", "1")
    assert (done.status, "gnet, hyper could not be measured" in done.error) == (1, True)
    assert Path("out/report.html").exists()


@pytest.mark.parametrize(
    ("words", "shares_machine", "metric"),
    [
        (["--server", "tserve"], True, "requests_per_cpu_second"),
        (["--server", "mine"], True, "requests_per_second"),
        (["--server", "tserve,mine"], True, "requests_per_second"),
        (["--server", "tserve", "--metric", "rate"], True, "requests_per_second"),
        (["--server", "mine", "--metric", "CPU"], True, "requests_per_cpu_second"),
        (["--server", "mine", "--metric", "cpu"], False, "requests_per_server_cpu_second"),
    ],
)
def test_which_metric_leads(run, rented, words, shares_machine, metric):
    Path("lab.toml").write_text("[servers.mine]\nrun = './mine {port}'")
    rented.rates["mine"], rented.shares_machine = 1000, shares_machine
    done = run("frameworks", "--steps", "none", "--rounds", "1", "--json", *words)
    assert done.data["metric"] == metric
    assert ("--metric" in Path("out/report.html").read_text()) == ("--metric" in words)


def test_with_no_server_left_it_fails(run, rented):
    rented.broken = {(name, "build-server"): [f"{name} says no"] for name in ("gnet", "hyper")}
    done = run("frameworks", "--server", "gnet,hyper")
    assert (done.status, "No server" in done.error, "hyper says no" in done.err) == (1, True, True)


def test_a_server_that_breaks_under_load_is_not_ranked_and_stops_no_other(run, rented, benchlab):
    rented.trouble = lambda server: {"errors": {"timeout": server != "tserve"}}
    done = run("frameworks", "--json")
    assert (done.status, done.data["complete"], places(done.data)) == (0, True, {"tserve": [1, 1]})
    said = " ".join(benchlab("report", "out").out.split())
    assert "gnet, hyper and newcomer had no valid trial tuned" in said


def test_a_lab_in_which_nothing_works_stops_the_run(run, rented):
    rented.trouble = lambda server: {"errors": {"connect": 1}}
    assert "invalid trials in a row" in run("frameworks").error
    assert len(rented.trials) <= 9


def test_a_resumed_run_goes_on_in_order_and_without_a_server_that_no_longer_starts(
    run, rented, benchlab
):
    stop_after(rented, 12)
    assert "--resume out" in run("frameworks", "--rounds", "3", "--whole-trials").err
    stop_after(rented, 14)
    assert benchlab("run", "--resume", "out").status == 1
    assert rented.trials[13] == rented.trials[12]
    assert "another --server" in benchlab("run", "--resume", "out", "--server", "gnet,hyper").error
    broken = "gnet"
    rented.trouble, rented.broken = lambda server: {}, {(broken, "try-server"): ["gone"]}

    done = benchlab("run", "frameworks", "--rounds", "3", "--resume", "out", "--json")

    counts = Counter((each["server"], each["configuration"]) for each in done.data["trials"])
    assert {count for (name, _), count in counts.items() if name != broken} == {3}
    assert 0 < counts[broken, "full"] < 3
    assert (list(done.data["failed"]), done.data["complete"]) == ([broken], True)
    assert "already complete" in benchlab("run", "--resume", "out").err


@pytest.mark.parametrize(("minutes_a_build", "rounds"), [(0, 8), (3, 7)])
def test_the_rounds_fit_what_the_builds_leave(run, rented, minutes_a_build, rounds):
    rented.minutes_left, rented.minutes_a_build = 30, minutes_a_build
    rented.trial_seconds, rented.reboot_seconds = 10, 30
    done = run("frameworks", "--json")
    assert (done.data["rounds"], done.data["complete"]) == (rounds, True)
    assert ("The lab has no time for round 8" in done.err) == (rounds < 8)


@pytest.mark.parametrize("rounds", [(), ("--rounds", "8")])
def test_too_little_time_is_refused_before_any_build_with_an_extension_that_does(
    run, rented, rounds
):
    rented.minutes_left = 17
    more = re.search(r"benchlab extend (\d+)m", run("frameworks", *rounds).error)
    assert rented.built == []
    rented.minutes_left, rented.minutes_a_build = 17 + int(more[1]), 1
    assert run("frameworks", *rounds).status == 0


def test_slow_builds_are_refused_afterwards_and_not_allowed_for_twice(run, rented):
    rented.minutes_left, rented.minutes_a_build = 30, 5
    assert "benchlab extend" in run("frameworks").error
    assert (len(rented.built), rented.trials) == (3, [])
    rented.minutes_left = 19
    assert run("frameworks").status == 0


def test_plan_counts_the_builds_and_the_rounds_that_would_fit(rented, account, benchlab):
    account.remove_lab()
    short, long = (
        benchlab("plan", "frameworks", f"-cttl={t}", "--json").data for t in ("40m", "2h")
    )
    counts = {term["what"]: term["count"] for term in short["run_terms"]}
    assert (short["rounds"], counts["builds"], counts["trials"]) == (8, 3, 72)
    too_short, enough = ({c["name"]: c for c in each["checks"]}["time"] for each in (short, long))
    assert (too_short["status"], enough["status"]) == ("warning", "ok")
    assert "It would end after about 5 of its 8 rounds." in too_short["detail"]


def test_an_export_is_of_one_server(run, benchlab):
    run("frameworks", "--rounds", "3")
    assert "name one with --server" in benchlab("export", "out").error
    assert "Did you mean" in benchlab("export", "out", "--server", "hypr").error
    # Only the whole set was measured, so it is not shown to help without its risky steps.
    done = benchlab("export", "out", "--server", "hyper", "--json")
    assert done.data["change_nothing"]
    data = benchlab("export", "out", "--server", "hyper", "--json", "--include", "all").data
    assert (data["configuration"], data["tunings"]["xps"]) == ("full", True)
    assert "of frameworks for hyper" in next(iter(data["files"].values()))


def test_a_capacity_search_takes_several_servers_and_outlasts_broken_ones(rented, benchlab):
    def play(request, **_):
        server, _ = rented.asked.get(timeout=10)
        if server in ("gnet", "hyper"):
            return answers(errors={"read": 1})
        return Queue(rented.rates[server] / 2, rented.rates[server])(request.load.rate)

    rented.client.play = play
    words = ("frameworks", "--p99=1ms", "--steps=none", "--on=aws", "--out=a", "--json")
    servers = benchlab("capacity", *words).data["servers"]

    found = {name: each["configurations"][0] for name, each in servers.items()}
    for name in ("tserve", "newcomer"):
        assert 0.95 <= found[name]["rate"] / (rented.rates[name] / 2) <= 1
    assert found["gnet"]["verdict"] == "invalid"
    compared = benchlab("compare", "a", shutil.copytree("a", "b")).out
    assert re.search(
        rf"tserve/baseline +{found['tserve']['rate']:,}.*\nnewcomer/baseline", compared
    )


def test_an_ablation_of_one_step_has_its_gain_in_the_ranking(run):
    done = run("frameworks", "--server=tserve,gnet", "--steps=rss-xps", "--ablate", "--rounds=3")
    assert "Tuning helped tserve (+" in " ".join(done.out.split())


def test_borrowed_machines_are_told_of_every_build(rented, benchlab):
    tables = (f'[servers.{name}]\nrun = "x"\nbuild = "make {name}"\n' for name in "ab")
    Path("lab.toml").write_text("".join(tables))
    rented.is_borrowed = True
    said = benchlab("run", "frameworks", "--server", "a,b").err
    assert ("as root: make a" in said, "as root: make b" in said, rented.built) == (True, True, [])
