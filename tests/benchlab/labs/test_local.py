"""The agent and the programs on real namespaces."""

import json
import threading
import time

import pytest

from benchlab.errors import BenchlabError
from benchlab.experiment import Change, load_experiment
from benchlab.labs import local
from benchlab.provision import agents_of, provision
from benchlab.run import make_plan
from benchlab.run.folder import RunFolder
from benchlab.run.record import record_trial
from benchlab.run.runner import Runner

HTTP = load_experiment("http")
STATE = """
PATH=$PATH:/usr/sbin:/sbin
nft list ruleset; tc qdisc show dev lab0; ethtool -k lab0 | grep generic-receive
cat /sys/class/net/lab0/queues/tx-*/xps_cpus /proc/sys/net/core/somaxconn
cat /proc/sys/net/ipv4/tcp_congestion_control; tail -n +2 /proc/net/packet | wc -l; ss -Hltn
"""


@pytest.fixture(scope="module")
def lab():
    with local.open_lab(print) as opened:
        provision(opened, agents_of(opened))
        yield opened


@pytest.fixture
def runner(lab):
    made = Runner(lab, make_plan(HTTP, rounds=2, duration=0.3), print)
    yield made
    made.release()


def shell(host, script):
    done = host.run(["sh", "-ec", script], timeout=30)
    assert done.status == 0, done.stderr
    return done.stdout


def trial(runner, configuration):
    return record_trial(1, configuration.name, runner.trial(configuration))


def server_pid(lab):
    return json.loads(lab.server.get(f"{lab.home}/state/server.process.json"))["pid"]


def when_under_load(lab, action):
    def wait_then_act():
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:
            if len(shell(lab.server, "ss -Htn state established").splitlines()) > 200:
                return action()
        return None

    thread = threading.Thread(target=wait_then_act)
    thread.start()
    return thread


def test_the_baseline_and_the_tuning_are_real_and_are_undone(lab, runner):
    untouched = shell(lab.server, STATE)

    assert trial(runner, HTTP.published_baseline())["reasons"] == []
    baseline = shell(lab.server, STATE)
    assert "ct state established" in baseline
    assert "qdisc pfifo_fast" in baseline
    assert " 0003 " in shell(lab.server, "cat /proc/net/packet")
    status = shell(lab.server, f"cat /proc/{server_pid(lab)}/status")
    assert "Seccomp:\t2" in status

    assert trial(runner, HTTP.tuning_set("extreme"))["reasons"] == []
    tuned = shell(lab.server, STATE)
    assert "table" not in tuned
    assert "qdisc noqueue" in tuned
    assert "reno" in tuned
    assert " 0003 " not in shell(lab.server, "cat /proc/net/packet")
    assert int(shell(lab.server, "cat /sys/class/net/lab0/queues/tx-1/xps_cpus | tr -d ,"), 16) == 2

    runner.release()
    assert shell(lab.server, STATE) == untouched


def test_the_hosts_own_firewall_sleeps_and_wakes_with_its_rules(lab, runner):
    rules = "chain input { type filter hook input priority 0; tcp dport 8080 drop; }"
    shell(lab.server, f"nft 'table inet mine {{ {rules}; }}'")
    before = shell(lab.server, "nft list ruleset")
    try:
        assert trial(runner, HTTP.tuning_set("extreme"))["reasons"] == []
        runner.release()
        assert shell(lab.server, "nft list ruleset") == before
    finally:
        shell(lab.server, "nft delete table inet mine")


def test_a_tuning_changed_during_a_trial_spoils_it(lab, runner):
    runner.duration = 2
    meddler = when_under_load(
        lab, lambda: shell(lab.server, "echo 99 >/proc/sys/net/core/somaxconn")
    )

    result = trial(runner, HTTP.tuning_set("extreme"))

    meddler.join()
    assert result["reasons"] == ["sysctl.net.core.somaxconn changed on the server"]


def test_a_server_that_dies_spoils_the_trial(lab, runner):
    runner.duration = 2
    killer = when_under_load(lab, lambda: shell(lab.server, f"kill -9 {server_pid(lab)}"))

    result = trial(runner, HTTP.stock())

    killer.join()
    assert not result["valid"]
    assert any("the server exited" in reason for reason in result["reasons"])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"expect": "{}"}, "server: wrong reply: 200"),
        ({"run": "sh -c 'echo no such luck; exit 3'", "probe": None}, "exited: no such luck"),
    ],
)
def test_a_faulty_server_is_named_once_and_the_client_does_not_wait(runner, change, reason):
    stock = HTTP.stock()
    faulty = stock.model_copy(update={"recipe": stock.recipe.model_copy(update=change)})

    (found,) = trial(runner, faulty)["reasons"]

    assert reason in found


def test_an_option_that_the_server_refuses_is_reported_and_left_out(runner):
    result = trial(
        runner, HTTP.stock().then("x", [Change(options={"napi": "on", "build": "plain"})])
    )

    found = {each["name"]: each["status"] for each in result["tunings"]["server"]}
    assert found == {"server.napi": "unsupported", "server.build": "applied"}
    assert result["valid"]


def test_releasing_ends_a_long_trial_and_its_load(lab, runner):
    runner.duration = 120
    releaser = when_under_load(lab, runner.release)

    with pytest.raises(BenchlabError, match="the run has ended"):
        trial(runner, HTTP.stock())

    releaser.join()
    assert "twrk" not in shell(lab.client, "cat /proc/[0-9]*/comm")


def test_a_run_stops_early_when_no_trial_can_be_valid(lab, tmp_path):
    broken = HTTP.model_copy(update={"common": {"qdisc": "nonsense"}})
    runner = Runner(lab, make_plan(broken, rounds=8), print)

    with pytest.raises(BenchlabError, match=r"4 invalid trials in a row: .*'nonsense' is not"):
        runner.run_trials(RunFolder(tmp_path))


def test_files_cross_the_seam_unchanged(lab):
    content, path = bytes(range(256)) * 999, f"{lab.home}/a file; $(name)"

    lab.client.put(path, content)

    assert lab.client.get(path) == content
    with pytest.raises(BenchlabError, match="Could not read"):
        lab.server.get(path)
