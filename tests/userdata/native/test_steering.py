"""Which worker gets a connection. On loopback, the CPU that connects also receives."""

import ctypes
import os
import select
import socket
from contextlib import ExitStack, contextmanager

import pytest

from tests.userdata.native.programs import (
    NATIVE,
    WAIT_SECONDS,
    compile_c,
    status_field,
    threads_of,
    tserve,
    wait_until,
)
from tests.userdata.native.wire import fetch

CPUS = sorted(os.sched_getaffinity(0))
FIRST, LAST = CPUS[0], CPUS[-1]


@pytest.fixture(autouse=True)
def _two_cpus():
    assert FIRST != LAST, "steering cannot be tested on one CPU"


@contextmanager
def on_cpu(cpu):
    os.sched_setaffinity(0, {cpu})
    try:
        yield
    finally:
        os.sched_setaffinity(0, CPUS)


def pins(server):
    return [status_field(thread, "Cpus_allowed_list") for thread in threads_of(server.process)]


def woken_workers(server, cpu):
    """The workers that run while many connections come from `cpu`."""
    threads = threads_of(server.process)

    def switches():
        wait_until(lambda: all(status_field(thread, "State") == "S" for thread in threads))
        kinds = ("voluntary_ctxt_switches", "nonvoluntary_ctxt_switches")
        return [sum(int(status_field(thread, kind)) for kind in kinds) for thread in threads]

    before = switches()
    with on_cpu(cpu):
        for _ in range(100):
            fetch(server.port)
    return [worker for worker, count in enumerate(switches()) if count - before[worker] > 3]


def test_one_pinned_worker_for_each_allowed_cpu(native_build, engine):
    with tserve(native_build, "--engine", engine) as server:
        assert pins(server) == [str(cpu) for cpu in CPUS]
    with tserve(native_build, "--engine", engine, prefix=["taskset", "-c", LAST]) as server:
        assert pins(server) == [str(LAST)]


def test_the_receiving_cpu_serves(native_build, engine):
    with tserve(native_build, "--engine", engine) as server:
        assert woken_workers(server, FIRST) == [0]
        assert woken_workers(server, LAST) == [len(CPUS) - 1]


def test_no_steering_spreads_the_connections(native_build):
    with tserve(native_build, "--no-steering", "--workers", 2) as server:
        assert woken_workers(server, FIRST) == [0, 1]


def test_workers_on_one_cpu_share_its_connections(native_build):
    mask = ["taskset", "-c", f"{FIRST},{LAST}"]
    with tserve(native_build, "--workers", 5, prefix=mask) as server:
        assert woken_workers(server, FIRST) == [0, 2, 4]
        assert woken_workers(server, LAST) == [1, 3]


def test_a_cpu_without_a_worker_spreads_its_connections(native_build):
    with tserve(native_build, "--workers", 3, prefix=["taskset", "-c", LAST]) as server:
        assert woken_workers(server, FIRST) == [0, 1, 2]


class CpuList(ctypes.Structure):
    _fields_ = (("ids", ctypes.POINTER(ctypes.c_int)), ("count", ctypes.c_int))


def test_the_kernel_runs_the_program_for_a_large_machine_with_gaps(tmp_path):
    sources = [NATIVE / "common/steering.c", NATIVE / "common/program.c"]
    library = ctypes.CDLL(compile_c(tmp_path / "steering.so", "-shared", "-fPIC", *sources))
    library.steer_by_cpu.restype = ctypes.c_bool
    ids = [LAST + 1 + 3 * index for index in range(384)]
    places = {FIRST: 200, LAST: 383}
    for cpu, place in places.items():
        ids[place] = cpu
    cpus = CpuList((ctypes.c_int * len(ids))(*ids), len(ids))

    with ExitStack() as stack:
        address, listeners = ("127.0.0.1", 0), []
        for _ in ids:
            listeners.append(stack.enter_context(socket.create_server(address, reuse_port=True)))
            address = listeners[0].getsockname()
        assert library.steer_by_cpu(listeners[0].fileno(), ctypes.byref(cpus), len(ids))
        for cpu, place in places.items():
            with on_cpu(cpu), socket.create_connection(address):
                assert select.select(listeners, [], [], WAIT_SECONDS)[0] == [listeners[place]]
                listeners[place].accept()[0].close()
