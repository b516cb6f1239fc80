"""Real traffic between namespaces, for a moment."""

import json
import os
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from bench import udp
from bench.builds import build_floors
from bench.cli import PARTS
from bench.link import snmp_counter
from bench.pair import open_pair
from bench.programs import Floors, Native
from bench.stepping import stepped_instructions
from bench.turns import take_turns
from bench.workload import JSON, PIPELINED
from benchlab.errors import BenchlabError
from benchlab.paths import PROJECT
from tests.userdata.native.programs import wait_until

CPU = max(os.sched_getaffinity(0))
SMALL = replace(JSON, connections=8)
BENCH = PROJECT / "scripts/bench"


@pytest.fixture(scope="module")
def floors(tmp_path_factory):
    return Floors(build_floors(tmp_path_factory.mktemp("floors")))


def reply(body):
    head = "HTTP/1.1 200 OK\r\nServer: s\r\nDate: d\r\nContent-Type: t\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n{body}"


def children(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return {child for task in tasks for child in (task / "children").read_text().split()}


def test_floors_take_turns_and_leave_nothing(floors):
    workload = replace(PIPELINED, connections=8)
    contenders = {
        engine: (floors.server(engine, workload, reply(workload.body)), floors.client)
        for engine in ("uring", "epoll")
    }
    before = children(os.getpid())
    taken = take_turns(contenders, workload, CPU, slices=2)
    assert children(os.getpid()) <= before
    assert [len(each) for each in taken.values()] == [2, 2]
    for each in (*taken["uring"], *taken["epoll"]):
        assert min(each.requests, each.server_ns, each.client_ns) > 0
        assert each.requests % workload.depth == 0


def test_a_paused_pair_is_still_and_can_be_stepped(floors):
    server = floors.server("epoll", SMALL, reply(SMALL.body))
    with open_pair(server, floors.client, SMALL, CPU) as pair:
        before = pair.replies()
        assert stepped_instructions(pair, floors.folder / "step") > 0
        assert pair.replies() - before == pytest.approx(SMALL.connections)


def test_a_wrong_reply_fails(floors):
    server = floors.server("uring", SMALL, reply("wrong"))
    with pytest.raises(BenchlabError, match="io_uring floor gave a wrong reply"):
        take_turns({"wrong": (server, floors.client)}, SMALL, CPU, slices=1)


def test_a_dead_server_fails(floors):
    def kill_the_server():
        server = floors.server("uring", SMALL, reply(SMALL.body))
        with open_pair(server, floors.client, SMALL, CPU) as pair:
            pair.server.child.kill()
            pair.server.child.wait()
            pair.run(0.01)

    with pytest.raises(BenchlabError, match="io_uring floor ended by signal 9"):
        kill_the_server()


def test_both_udp_generators_offer_the_same_datagrams(native_build, tmp_path):
    native = Native(native_build)
    for client in (udp.twrk(native, 256), udp.dnsperf(tmp_path, 256)):
        with udp.open_echo_pair(udp.techo(native, udp.URING), client, CPU) as pair:
            before = snmp_counter(pair.link.server, "Udp", "OutDatagrams")
            taken = pair.run(0.1)
            assert taken.requests == snmp_counter(pair.link.server, "Udp", "OutDatagrams") - before


def test_udp_traffic_of_another_size_fails(native_build):
    native = Native(native_build)
    client = udp.twrk(native, 1)
    smaller = replace(client, argv=[*client.argv, "--size", "99"])
    with (
        pytest.raises(BenchlabError, match="bytes of requests"),
        udp.open_echo_pair(udp.techo(native, udp.LOOP), smaller, CPU) as pair,
    ):
        pair.run(0.1)


@pytest.mark.full
def test_every_part_gives_every_figure(native_build):
    argv = [BENCH, "--build", native_build, "--repeats", "1", "--slices", "1", "--json"]
    parts = json.loads(subprocess.run(argv, stdout=subprocess.PIPE, check=True).stdout)["parts"]
    assert list(parts) == list(PARTS)
    figures = [figure for part in parts.values() for figure in part["figures"]]
    assert [figure for figure in figures if figure["value"] is None] == []


@pytest.mark.full
def test_ctrl_c_leaves_nothing(native_build, tmp_path):
    argv = [BENCH, "pipelined", "--build", native_build, "--slices", "1000"]
    with subprocess.Popen(argv, env={**os.environ, "TMPDIR": str(tmp_path)}) as bench:
        try:
            # Three contenders, each with two namespaces and two programs.
            while len(started := children(bench.pid)) < 12:
                with pytest.raises(subprocess.TimeoutExpired):
                    bench.wait(0.1)
            bench.send_signal(signal.SIGINT)
            bench.wait(120)
        finally:
            bench.terminate()
    assert bench.returncode != 0
    # One that Ctrl-C caught while it was being started is ended by the kernel, a moment later.
    wait_until(lambda: not any(Path("/proc", pid).exists() for pid in started))
    assert list(tmp_path.iterdir()) == []
