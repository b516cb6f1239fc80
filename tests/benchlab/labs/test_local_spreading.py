"""RPS and source validation on a real veth, judged by what happens to packets."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchlab.export.selection import Selection
from benchlab.export.shell import shell_files
from benchlab.labs import local
from benchlab.paths import USERDATA
from tests.benchlab.made_up import host_like

DRIVER = Path(__file__).parents[2] / "userdata/agent/drive.py"
FLOWS = 200
# One process, which holds sockets of both namespaces and sends from one CPU.
EXCHANGE = """
import ctypes, json, os, socket, sys
client_pid, source, flows = sys.argv[1], sys.argv[2], int(sys.argv[3])
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
receivers = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(flows)]
assert ctypes.CDLL(None).setns(os.open(f"/proc/{client_pid}/ns/net", os.O_RDONLY), 0) == 0
cpus = []
for receiver in receivers:
    sender = socket.socket(type=socket.SOCK_DGRAM)
    sender.bind((source, 0))
    receiver.bind(("198.18.0.1", 0))
    receiver.connect(sender.getsockname())
    receiver.settimeout(float(sys.argv[4]))
    sender.sendto(b"x", receiver.getsockname())
    try:
        receiver.recv(1)
        cpus.append(receiver.getsockopt(socket.SOL_SOCKET, socket.SO_INCOMING_CPU))
    except socket.timeout:
        pass
print(json.dumps(cpus))
"""


class Pair:
    def __init__(self, server, client):
        self.server, self.client = server, client

    def run(self, *argv):
        done = local.NamespaceHost("server", self.server).run(argv, timeout=60)
        assert done.status == 0, done.stderr
        return done.stdout

    def tune(self, tunings):
        python = ("env", f"PYTHONPATH={USERDATA}", sys.executable, "-B")
        return json.loads(self.run(*python, str(DRIVER), "/dev/shm/home", json.dumps(tunings)))

    def arrivals(self, source="198.18.0.2", flows=FLOWS, timeout=30):
        """The CPU on which each flow's packet was received."""
        argv = [
            sys.executable,
            "-c",
            EXCHANGE,
            *map(str, (self.client.pid, source, flows, timeout)),
        ]
        return json.loads(subprocess.check_output(self.server.enter(argv, network_only=True)))


@pytest.fixture
def pair():
    with local.linked_namespaces() as namespaces:
        yield Pair(*namespaces)


def test_rps_moves_packets_off_the_senders_cpu_by_the_agent_and_by_its_script(pair):
    usable = os.sched_getaffinity(0)
    assert len(usable) > 1, "This test needs two CPUs."
    assert set(pair.arrivals()) == {min(usable)}

    answer = pair.tune({"rps": True})
    spread = pair.arrivals()
    assert len(spread) == FLOWS
    assert set(spread) <= usable
    assert max(map(spread.count, usable)) < 0.7 * FLOWS
    pair.tune({})
    assert set(pair.arrivals()) == {min(usable)}

    script = shell_files(Selection("rps", {"rps": True}, host_like(answer["facts"]), {}, []))[
        "tune.sh"
    ]
    for action, is_spread in (("apply", True), ("undo", False)):
        pair.run(
            "env", "NIC=lab0", "BENCHLAB_STATE=/dev/shm/kept", "sh", "-c", script, "sh", action
        )
        assert (len(set(pair.arrivals())) > 1) == is_spread


def test_a_source_with_no_route_back_gets_in_only_without_validation(pair):
    stray = "198.19.0.9"
    pair.client.run(f"ip address add {stray}/32 dev lab0")
    pair.server.run(f"ip route add {stray} dev lo")
    assert pair.arrivals(flows=1)  # So that the client knows the server's hardware address.

    pair.tune({"source-validation": True})
    assert pair.arrivals(flows=1)
    assert pair.arrivals(stray, flows=1, timeout=0.3) == []
    pair.tune({"source-validation": False})
    assert pair.arrivals(stray, flows=1)


def test_what_a_namespace_cannot_have_is_unsupported(pair):
    wanted = {"rss": "all", "hyperthreads": False, "boot.fake-numa": True}
    wanted |= {"sysctl.vm.watermark_scale_factor": 200}
    answer = pair.tune(wanted)
    assert {each.split(":")[0] for each in answer["outcomes"].values()} == {"unsupported"}
    assert answer["facts"]["interface"]["megabits"] is None
