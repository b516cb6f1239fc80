"""A user's container and a user's program, on guests that booted the user data."""

import contextlib
import re
import uuid
from types import SimpleNamespace

import pytest

from benchlab.cli.init import init_command
from benchlab.errors import ServerFailed
from benchlab.experiments import Change, load_experiment
from benchlab.labs import vm
from benchlab.model.run import Invocation
from benchlab.runner.attempts import MOST_ATTEMPTS
from benchlab.runner.hosts import hold_hosts
from benchlab.runner.launch import measure, resolve
from benchlab.settings import Settings
from benchlab.store.folder import RunFolder
from tests.benchlab.by_hand import install, line_of
from tests.benchlab.made_up import make_plan
from tests.vm.container_image import image_of, static_tserve
from tests.vm.guests import attempt, sh
from tests.vm.runs import assert_measured

pytestmark = pytest.mark.full

TABLES = """
[servers.boxed]
image = "an image.tar"
path = "/json"
expect = '{"message":"Hello, World!"}'

[servers.broken]
image = "an image.tar"
run = "--no-such-flag"

[servers.foreign]
image = "arm.tar"
"""
# All that Docker could leave behind.
TRACES = "nft list ruleset; ip -brief link; pgrep -l 'docker|containerd|boxed' || true"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder, program = tmp_path_factory.mktemp("my lab"), static_tserve(tmp_path_factory.mktemp("c"))
    with contextlib.chdir(folder):
        init_command()
        (folder / "lab.toml").write_text((folder / "lab.toml").read_text() + TABLES)
        (folder / "an image.tar").write_bytes(image_of(program))
        (folder / "arm.tar").write_bytes(image_of(b"", "arm64"))
        with vm.open_lab(Settings(tuning="stock"), print) as opened:
            yield opened


@pytest.fixture
def server(lab):
    """Each test must leave it with no trace of Docker, and serving as before."""
    guest = SimpleNamespace(host=lab.server, role="server")
    before = sh(guest, TRACES)
    yield guest
    assert sh(guest, TRACES) == before
    assert sh(guest, "curl --silent http://server.tfb:8080/plaintext") == "Hello, World!"


@pytest.fixture
def hosts(lab, server):
    with hold_hosts(lab, uuid.uuid4().hex, 2, print) as held:
        yield held


def plan_for(name, *steps):
    return make_plan(load_experiment("http").for_server(name), rounds=1, duration=2, steps=steps)


def after_a_trial(hosts, plan, server, **change):
    """The status and the policy of each thread that listens, as the trial leaves them."""
    configuration = plan.variants[0].then("tried", [Change(**change).for_container()])
    for _ in range(MOST_ATTEMPTS):
        trial = line_of(hosts, plan, configuration, 2)
        if not trial["transient"]:
            break
    assert trial["reasons"] == []
    assert trial["cpu"]["server"]["process_cores"] > 0
    pids = set(re.findall(r"pid=(\d+)", sh(server, "ss -Hltnp sport 8080")))
    said = "".join(sh(server, f"cat /proc/{pid}/status; chrt -a -p {pid}") for pid in pids)
    return {
        name: set(re.findall(rf"{name}:\s(\S+)", said)) for name in ("Uid", "Seccomp", "policy")
    }


def test_a_container_climbs_a_ladder(lab, server, tmp_path):
    measure(lab, plan_for("boxed", "netfilter"), RunFolder(tmp_path), Invocation(), print)

    assert_measured(tmp_path, "vm")
    run = RunFolder(tmp_path).read()
    assert run.manifest.contrasts[1].changes == {"server.docker_iptables": ("on", "off")}
    assert re.search(r"^boxed;.*epoll_turn;.*tcp_sendmsg_\[k\]", run.profiles["baseline"], re.M)
    assert "nf_conntrack_in" in run.profiles["baseline"]
    assert "nf_conntrack_in" not in run.profiles["netfilter"]
    assert attempt(server, "systemctl is-enabled docker.service").stdout == "disabled\n"


def test_a_container_really_takes_each_step(hosts, server):
    plan = plan_for("boxed")
    install(hosts, plan)

    found = after_a_trial(hosts, plan, server)
    assert found == {"Uid": {"65534"}, "Seccomp": {"2"}, "policy": {"SCHED_OTHER"}}
    assert "DOCKER" in sh(server, "nft list ruleset")

    tunings = {"firewall": False, "background-services": False}
    options = {"seccomp": "off", "scheduler": "fifo"}
    found = after_a_trial(hosts, plan, server, tunings=tunings, options=options)
    assert found == {"Uid": {"65534"}, "Seccomp": {"0"}, "policy": {"SCHED_FIFO"}}
    assert sh(server, "nft list ruleset") == ""
    assert attempt(server, "pgrep dockerd").status == 1


@pytest.mark.parametrize(
    ("name", "said"),
    [("broken", r"(?s)exited before.*\| .*no-such-flag"), ("foreign", "--platform linux/amd64")],
)
def test_a_faulty_container_says_why(hosts, name, said):
    with pytest.raises(ServerFailed, match=said):
        install(hosts, plan_for(name))


def test_a_docker_that_the_user_has_configured_is_left_as_it_is(lab, server):
    plan = plan_for("boxed", "netfilter")
    with hold_hosts(lab, uuid.uuid4().hex, 2, print) as hosts:
        install(hosts, plan)
    daemon = "systemctl show -pMainPID docker"
    theirs = b'{"iptables": false, "ip6tables": false, "bridge": "none"}'
    lab.server.put("/etc/docker/daemon.json", theirs)
    sh(server, "systemctl start docker")
    try:
        before = sh(server, f"{daemon}; cat /etc/docker/daemon.json")
        with hold_hosts(lab, uuid.uuid4().hex, 2, print) as hosts:
            plan = resolve(hosts, plan)
            assert "not the lab's own" in plan.contrasts[1].unsupported["server.docker_iptables"]
            assert after_a_trial(hosts, plan, server)["Uid"] == {"65534"}
        assert sh(server, f"{daemon}; cat /etc/docker/daemon.json; docker ps --all -q") == before
    finally:
        sh(server, "systemctl stop docker.socket docker containerd")


def test_the_example_runs_as_nobody_in_every_process_under_sched_fifo(hosts, server):
    plan = plan_for("mine")
    install(hosts, plan)

    found = after_a_trial(hosts, plan, server, options={"scheduler": "fifo", "seccomp": "on"})

    assert found == {"Uid": {"65534"}, "Seccomp": {"2"}, "policy": {"SCHED_FIFO"}}
    hosts.release()
    assert attempt(server, "pgrep -f 'server[.]py'").status == 1
