"""The agent and the programs on real namespaces."""

import json
import re
import threading
import time
import uuid
from dataclasses import replace
from pathlib import Path

import pytest

from benchlab.errors import BenchlabError
from benchlab.experiments import Experiment, load_experiment, model
from benchlab.export.selection import Selection
from benchlab.export.shell import shell_files
from benchlab.labs import local
from benchlab.model.run import Invocation
from benchlab.runner.hosts import hold_hosts
from benchlab.runner.launch import measure, resolve
from benchlab.servers import load_recipe
from benchlab.store.folder import RunFolder
from tests.benchlab.by_hand import line_of, replies_to
from tests.benchlab.made_up import data_of, make_plan

pytestmark = pytest.mark.usefixtures("steady_machine")

HTTP = load_experiment("http")
FAULTS = ("fine", "slow", "errors", "stalls", "dies")
ODD_SERVER = load_recipe("tserve").model_copy(
    update={
        "run": f"python3 {Path(__file__).with_name('odd_server.py')} {{port}} {{fault}}",
        "probe": None,
        "options": {"fault": {fault: fault for fault in FAULTS}},
    }
)
NAPI = {"gro": True, "napi-defer-hard-irqs": 2, "irq-suspend-timeout": 20_000_000}
STATE = """
PATH=$PATH:/usr/sbin:/sbin
nft list ruleset; tc qdisc show dev lab0; ethtool -k lab0 | grep generic-receive
cat /sys/class/net/lab0/queues/tx-*/xps_cpus /proc/sys/net/core/somaxconn
cat /proc/sys/net/ipv4/tcp_congestion_control; tail -n +2 /proc/net/packet | wc -l; ss -Hltn
cat /sys/class/net/lab0/napi_defer_hard_irqs
"""


@pytest.fixture(scope="module")
def lab():
    with local.open_lab(print) as opened:
        yield replace(opened, cool_down_seconds=0)


def hold(lab, **options):
    return hold_hosts(lab, uuid.uuid4().hex, 1, print, **options)


@pytest.fixture(scope="module")
def plan(lab):
    with hold(lab) as hosts:
        return resolve(hosts, make_plan(HTTP))


@pytest.fixture
def hosts(lab, plan):
    with hold(lab) as held:
        yield held


@pytest.fixture
def reasons(hosts, plan):
    def trial(configuration, seconds=0.3):
        found = line_of(hosts, plan, configuration, seconds)
        return found["reasons"]

    return trial


def variant_of(plan, name):
    return next(each for each in plan.variants if each.name == name)


def shell(host, script):
    done = host.run(["sh", "-ec", script], timeout=30)
    assert done.status == 0, done.stderr
    return done.stdout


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


def test_the_baseline_and_the_tuning_are_real_and_are_undone(lab, plan, hosts, reasons):
    untouched = shell(lab.server, STATE)

    assert reasons(variant_of(plan, "baseline")) == []
    baseline = shell(lab.server, STATE)
    assert "ct state established" in baseline
    assert "qdisc pfifo_fast" in baseline
    assert " 0003 " in shell(lab.server, "cat /proc/net/packet")
    status = shell(lab.server, f"cat /proc/{server_pid(lab)}/status")
    assert "Seccomp:\t2" in status

    assert reasons(variant_of(plan, "last-drops")) == []
    tuned = shell(lab.server, STATE)
    assert "table" not in tuned
    assert "qdisc noqueue" in tuned
    assert "reno" in tuned
    assert " 0003 " not in shell(lab.server, "cat /proc/net/packet")
    assert int(shell(lab.server, "cat /sys/class/net/lab0/queues/tx-1/xps_cpus | tr -d ,"), 16) == 2

    hosts.release()
    assert shell(lab.server, STATE) == untouched


@pytest.fixture
def firewalled(lab):
    rules = "chain input { type filter hook input priority 0; tcp dport 8080 drop; }"
    shell(lab.server, f"nft 'table inet mine {{ {rules}; }}'")
    yield shell(lab.server, "nft list ruleset")
    shell(lab.server, "nft delete table inet mine")


def test_the_hosts_own_firewall_sleeps_and_wakes(lab, plan, firewalled, hosts, reasons):
    assert reasons(variant_of(plan, "netfilter")) == []
    hosts.release()
    assert shell(lab.server, "nft list ruleset") == firewalled


def test_the_survey_finds_what_a_namespace_can_take(plan):
    rows = {each.name: each for each in plan.contrasts}
    assert "host-wide" in rows["mitigations"].not_applied
    assert "no NAPI polling" in rows["deferred-interrupts"].not_applied
    assert rows["locality"].unsupported.keys() == {"irqbalance", "irq-affinity"}
    assert rows["noqueue"].changes == {"qdisc": ("pfifo_fast", "noqueue")}
    assert rows["io-uring"].changes["server.engine"] == ("epoll", "uring")


def test_an_option_that_the_server_refuses_is_left_out(hosts):
    step = {"name": "mine", "options": {"napi": "on", "build": "plain"}}
    plan = resolve(hosts, make_plan(Experiment(name="x", steps=[step])))
    assert list(plan.contrasts[1].unsupported) == ["server.napi"]
    assert plan.variants[-1].options == {"build": "plain"}


@pytest.mark.parametrize("name", ["baseline", "last-drops", "napi"])
def test_an_exported_script_does_what_the_agent_does_and_undoes_it(lab, plan, hosts, name):
    """Only what the agent found to stay inside the namespace, so it is safe to run here."""
    if name == "napi":
        plan = resolve(
            hosts, make_plan(Experiment(name="x", steps=[{"name": name, "tunings": NAPI}]))
        )
    configuration = variant_of(plan, name)
    timeouts = f"python3 {lab.home}/src/agent/napi_netlink.py lab0 2>/dev/null || true"
    hosts.boot("server", configuration, afresh=False)
    by_agent = shell(lab.server, STATE + timeouts)
    hosts.release()
    untouched = shell(lab.server, STATE + timeouts)
    selection = Selection(name, configuration.tunings, hosts.facts["server"], {}, [])
    lab.server.put(f"{lab.home}/tune.sh", shell_files(selection)["tune.sh"].encode())
    script = f"NIC=lab0 BENCHLAB_STATE={lab.home}/export sh {lab.home}/tune.sh"

    def state_after(action):
        shell(lab.server, f"{script} {action}; sleep 0.5")
        # tc numbers each qdisc that it makes.
        return re.sub(r" 8...:", "", shell(lab.server, STATE + timeouts))

    assert state_after("apply") == state_after("apply") == re.sub(r" 8...:", "", by_agent)
    assert "Every setting is in force" in shell(lab.server, f"{script} verify")
    assert state_after("undo") == state_after("undo") == untouched != by_agent
    if "irq-suspend-timeout" in configuration.tunings:
        assert by_agent.endswith("20000000\n")


def test_a_tuning_changed_during_a_trial_spoils_it_even_if_only_a_later_step_sets_it(
    lab, plan, reasons
):
    meddling = "echo 99 >/proc/sys/net/core/somaxconn; PATH=$PATH:/usr/sbin ethtool -K lab0 gro on"
    meddler = when_under_load(lab, lambda: shell(lab.server, meddling))
    found = reasons(variant_of(plan, "noqueue"), seconds=2)
    meddler.join()
    shell(lab.server, "PATH=$PATH:/usr/sbin ethtool -K lab0 gro off")
    assert found == [
        f"{name} changed on the server" for name in ("sysctl.net.core.somaxconn", "gro")
    ]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("errors", "such as 500"), ("stalls", "timeout errors"), ("dies", "the server exited")],
)
def test_a_server_that_errs_stalls_or_dies_spoils_the_trial(reasons, fault, reason):
    odd = HTTP.stock().model_copy(update={"recipe": ODD_SERVER, "options": {"fault": fault}})
    assert reason in "; ".join(reasons(odd, seconds=1))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"expect": "{}"}, "server: wrong reply: 200"),
        (
            {"run": "sh -c 'echo no such luck; exit 3'", "probe": None, "options": {}},
            "the server exited",
        ),
    ],
)
def test_a_faulty_server_is_named_once_and_the_client_does_not_wait(reasons, change, reason):
    stock = HTTP.stock()
    faulty = stock.model_copy(update={"recipe": stock.recipe.model_copy(update=change)})
    (found,) = reasons(faulty)
    assert reason in found


def test_a_planted_slowdown_is_a_loss_and_the_control_is_no_gain(lab, tmp_path, monkeypatch):
    monkeypatch.setattr(model, "load_recipe", lambda name: ODD_SERVER)
    steps = [{"name": "planted", "options": {"fault": "slow"}}]
    plan = make_plan(Experiment(name="x", steps=steps), rounds=5, duration=0.2)
    # An honest test calls a control a gain in one run of forty, so this one gets a second.
    for attempt in "12":
        folder = RunFolder(tmp_path / attempt)
        measure(lab, plan, folder, Invocation(), print)
        run = folder.read()
        control, planted = data_of(run)["steps"]
        assert planted["verdict"] == "loss"
        if control["verdict"] != "gain":
            return
    pytest.fail("the control was a gain twice")


@pytest.mark.full
def test_a_second_run_is_refused_and_disturbs_nothing(lab, plan, reasons):
    assert reasons(variant_of(plan, "baseline")) == []
    before = shell(lab.server, STATE)
    with pytest.raises(BenchlabError, match=r"Another run, by .*\n.*--take-over"), hold(lab):
        pass
    assert shell(lab.server, STATE) == before
    assert reasons(variant_of(plan, "baseline")) == []


@pytest.mark.parametrize("is_known_to_be_dead", [True, False])
def test_the_next_run_puts_back_what_a_dead_one_left(lab, plan, is_known_to_be_dead):
    untouched = shell(lab.server, STATE)
    with hold(lab) as dying:
        if not is_known_to_be_dead:
            dying.holder = dying.holder.having(operator="someone@elsewhere")
        replies_to(dying, plan, variant_of(plan, "baseline"), 0.2)
        dying._claimed.clear()
    assert shell(lab.server, STATE) != untouched
    if not is_known_to_be_dead:
        with pytest.raises(BenchlabError, match="elsewhere"), hold(lab):
            pass
    with hold(lab, take_over=not is_known_to_be_dead):
        pass
    assert shell(lab.server, STATE) == untouched


def test_releasing_ends_a_long_trial_and_its_load(lab, hosts, reasons):
    releaser = when_under_load(lab, hosts.release)

    with pytest.raises(BenchlabError, match="the run has ended"):
        reasons(HTTP.stock(), seconds=120)

    releaser.join()
    assert "twrk" not in shell(lab.client, "cat /proc/[0-9]*/comm || true")


def test_files_cross_the_seam_unchanged(lab):
    content, path = bytes(range(256)) * 999, f"{lab.home}/a file; $(name)"

    lab.client.put(path, content)

    assert lab.client.get(path) == content
    with pytest.raises(BenchlabError, match="Could not read"):
        lab.server.get(path)
