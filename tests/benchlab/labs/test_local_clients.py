"""Three clients in namespaces, on a bridge."""

import json
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from benchlab.experiments import Experiment, load_experiment
from benchlab.labs import local
from benchlab.paths import PACKAGE
from benchlab.runner.hosts import hold_hosts
from benchlab.runner.launch import resolve
from benchlab.runner.play import requests_for
from tests.benchlab.by_hand import line_of
from tests.benchlab.made_up import make_plan

pytestmark = pytest.mark.usefixtures("steady_machine")

HTTP = load_experiment("http")
CONNECTIONS = 8
STEP = {"name": "nic", "tunings": {"gro": True, "xps": True, "qdisc": "pfifo_fast"}}
ADDRESSES = {"client": "198.18.0.2", "client2": "198.18.0.3", "client3": "198.18.0.4"}
COUNTING = {"run": f"python3 {Path(__file__).with_name('counting_server.py')} {{port}}"}
ASK_FOR_COUNT = """
import http.client
connection = http.client.HTTPConnection("127.0.0.1", 8080)
connection.request("GET", "/count")
print(connection.getresponse().read().decode())
"""
STATE = """
PATH=$PATH:/usr/sbin:/sbin
cat /proc/sys/net/ipv4/tcp_max_tw_buckets /sys/class/net/lab0/queues/tx-*/xps_cpus
tc qdisc show dev lab0; ethtool -k lab0 | grep generic-receive
"""
# Longer than any wait that a test expects, and shorter than an agent's timeout.
FOREVER = 100


@pytest.fixture(scope="module")
def lab():
    with local.open_lab(print, clients=3) as opened:
        # With no warm-up, the server's count is of the measured time.
        yield replace(opened, warmup_seconds=0)


@pytest.fixture(scope="module")
def hosts(lab):
    with hold_hosts(lab, uuid.uuid4().hex, FOREVER, print) as held:
        yield held


@pytest.fixture(scope="module")
def plan():
    return make_plan(Experiment(name="x", steps=[STEP], load={"connections": CONNECTIONS}))


@pytest.fixture
def trial(hosts, plan):
    def play(seconds=0.5, rate=None):
        stock = HTTP.stock()
        recipe = stock.recipe.model_copy(update=COUNTING | {"probe": None, "options": {}})
        started = time.monotonic()
        found = line_of(
            hosts, plan, stock.model_copy(update={"recipe": recipe}), seconds, rate=rate
        )
        assert time.monotonic() - started < FOREVER, "someone was kept waiting"
        return found

    return play


def faults(record):
    """Whether this machine holds a client up is not up to the test."""
    return [each for each in record["reasons"] if not each.endswith("ms late")]


def shell(host, script):
    done = host.run(["sh", "-ec", script], timeout=30)
    assert done.status == 0, done.stderr
    return done.stdout


def servers_count(lab):
    counts = json.loads(lab.server.run(["python3", "-c", ASK_FOR_COUNT], timeout=30).stdout)
    assert counts.keys() == set(ADDRESSES.values())
    return {name: counts[address] for name, address in ADDRESSES.items()}


@contextmanager
def replaced(lab, name, path, script):
    """The file on that client is a script for a while. The real one has .real after its name."""
    host, path = lab.clients[name], f"{lab.home}/{path}"
    shell(host, f"mv {path} {path}.real; install -m 755 /dev/null {path}")
    host.put(path, script.encode())
    try:
        yield
    finally:
        shell(host, f"mv {path}.real {path}")


@pytest.mark.full
def test_in_a_closed_loop_the_merged_count_is_the_servers_less_those_in_flight(lab, trial):
    record = trial()
    served = servers_count(lab)

    print(f"merged {record['requests']}, server {sum(served.values())} {served}")
    assert faults(record) == []
    assert record["requests"] > 10 * CONNECTIONS
    assert 0 <= sum(served.values()) - record["requests"] <= CONNECTIONS
    assert [each["connections"] for each in record["clients"].values()] == [3, 3, 2]
    for name, each in record["clients"].items():
        assert 0 <= served[name] - each["requests"] <= each["connections"]
    assert sum(count for _, count in record["latency_histogram_us"]) == record["requests"]
    assert record["requests_per_second"] == pytest.approx(record["requests"] / 0.5)


def test_in_an_open_loop_the_rate_is_shared_and_the_counts_are_equal(lab, trial):
    record = trial(seconds=1, rate=1000)
    served, merged = servers_count(lab), sum(count for _, count in record["latency_histogram_us"])

    print(f"merged {merged}, server {sum(served.values())} {served}")
    assert faults(record) == []
    assert merged == sum(served.values()) == pytest.approx(1000, abs=6)
    assert served == pytest.approx(dict.fromkeys(ADDRESSES, 333), abs=3)
    sent = record["counters"]["client"]["packets_sent_per_second"]
    assert sent == pytest.approx(1000, rel=0.5)
    assert record["counters"]["server"]["packets_received_per_second"] == pytest.approx(sent, 0.5)


def test_a_late_client_is_named(lab, trial):
    with replaced(lab, "client2", "bin/twrk", '#!/bin/sh\nsleep 0.7; exec "$0.real" "$@"'):
        record = trial()

    assert "client2 started over 50 ms late" in record["reasons"]
    assert (record["valid"], record["transient"]) == (False, True)
    assert record["clients"]["client2"]["seconds_late"] > 0.3


@pytest.mark.parametrize(
    ("path", "script", "cause"),
    [
        ("bin/twrk", "#!/bin/sh\necho no ports left >&2; exit 1", "no ports left"),
        ("bin/twrk", '#!/bin/sh\ntimeout 0.5 "$0.real" "$@"; echo cut >&2; exit 1', "cut"),
        ("src/agent/__main__.py", "raise SystemExit('out of memory')", "out of memory"),
    ],
    ids=["before the load", "during the load", "before they meet"],
)
def test_a_failed_client_alone_is_named_and_no_other_waits(lab, trial, capsys, path, script, cause):
    with replaced(lab, "client3", path, script):
        record = trial(seconds=2 * FOREVER)

    (reason,) = faults(record)
    assert reason.startswith("client3: ")
    assert cause in reason + capsys.readouterr().out
    assert (record["valid"], record["requests_per_second"]) == (False, None)
    for client in lab.clients.values():
        assert "twrk" not in shell(client, "cat /proc/[0-9]*/comm || true")


def test_a_client_whose_command_is_held_up_is_named(lab, trial, monkeypatch):
    host, called_off = lab.clients["client2"], threading.Event()
    run = host.run

    def held_up(argv, **options):
        if argv[-1] == "trial":
            called_off.wait(FOREVER)
        try:
            return run(argv, **options)
        finally:
            called_off.set()

    def impatient(*given):
        return {name: each.having(join_timeout=2) for name, each in requests_for(*given).items()}

    monkeypatch.setattr(host, "run", held_up)
    monkeypatch.setattr("benchlab.runner.play.requests_for", impatient)

    (reason,) = faults(trial())
    assert "client2 did not reach port 8080 within 2 s of the first" in reason


def test_the_interface_takes_its_tunings_and_every_host_is_put_back(lab, hosts, plan):
    everyone = [lab.server, *lab.clients.values()]
    hosts.release()
    untouched = [shell(host, STATE) for host in everyone]
    hosts.prepare()
    plan = resolve(hosts, plan)
    assert plan.variants[-1].tunings == STEP["tunings"]

    record = line_of(hosts, plan, plan.variants[-1], 0.2)

    assert faults(record) == []
    assert all(shell(host, STATE) != was for host, was in zip(everyone, untouched, strict=True))
    hosts.release()
    assert [shell(host, STATE) for host in everyone] == untouched
    hosts.prepare()


@pytest.mark.full
def test_the_commands_take_several_clients_from_a_run_to_its_export(tmp_path):
    def benchlab(*arguments, status=0):
        command = [sys.executable, "-m", "benchlab", *map(str, arguments)]
        done = subprocess.run(command, cwd=PACKAGE.parent, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr * bool(status)

    run, search = tmp_path / "run", tmp_path / "search"
    benchlab("run", "-c", "clients=2", "--steps=netfilter", "--rounds=1", "--out", run)
    about = json.loads((run / "run.json").read_text())
    assert list(about["hosts"]) == ["server", "client", "client2"]
    assert about["commands"][0].endswith(" -c clients=2")
    assert "2 clients" in (run / "report.html").read_text()
    alone = PACKAGE.parent / "tests/benchlab/stored/format-1"
    assert json.loads(benchlab("compare", alone, run, "--json"))["differences"]["clients"] == [1, 2]
    benchlab("export", run, "--configuration=netfilter", "--out", tmp_path / "export")
    (run / "trials.jsonl").unlink()
    assert "began with clients=2" in benchlab("run", "--resume", run, "-cclients=1", status=2)

    benchlab("capacity", "--p99=500ms", "-cclients=2", "--steps=none", "--out", search)
    trials = map(json.loads, (search / "trials.jsonl").read_text().splitlines())
    kept = [trial for trial in trials if trial["kept"]]
    assert kept
    for trial in kept:
        assert trial["samples"] == pytest.approx(trial["rate"] * 0.5, rel=0.01)
