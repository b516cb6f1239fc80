"""twrk --bursts, against a server that keeps its own count."""

import itertools
import json
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest

from tests.userdata.native.origin import OK, Origin, answer
from tests.userdata.native.programs import NO_ERRORS, WAIT_SECONDS, timed


class Bursts:
    def __init__(self, process):
        self.process = process
        assert self._totals()["replies"] == 0

    def _totals(self):
        return json.loads(self.process.stdout.readline())

    def send(self, line):
        print(line, file=self.process.stdin, flush=True)
        return self._totals()

    def report(self):
        return json.loads(self.process.communicate(timeout=WAIT_SECONDS)[0])


@pytest.fixture(params=["uring", "epoll"])
def bursts(request, native_build):
    @contextmanager
    def start(origin, *options):
        command = [native_build / "twrk", "--json", "--bursts", "--engine", request.param]
        command += ["-t", 1, "-c", 2, *options, origin.url]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(list(map(str, command)), text=True, **pipes) as process:
            try:
                yield Bursts(process)
            finally:
                process.kill()

    return start


def test_between_bursts_it_keeps_its_connections_and_has_no_request_in_flight(bursts):
    with Origin(answer(OK, pause=0.02)) as origin, bursts(origin) as twrk:
        for _ in range(3):
            totals = twrk.send("10ms 50ms 0s")
            time.sleep(0.1)
            assert totals["replies"] == len(origin.requests) > 0
        assert (twrk.report()["errors"], origin.used_connections) == (NO_ERRORS, 2)


def test_a_pause_is_neither_latency_nor_a_timeout(bursts):
    with Origin(answer(OK, pause=0.01)) as origin, bursts(origin, "-T", "1s") as twrk:
        twrk.send("0s 100ms 0s")
        time.sleep(1.2)
        twrk.send("0s 100ms 0s")
        report = twrk.report()
    assert report["errors"] == NO_ERRORS
    assert 10e3 <= report["latency_us"]["min"] <= report["latency_us"]["max"] < 1e6
    assert 0.2 <= report["duration_seconds"] < 1.2


def test_a_reply_that_comes_after_the_burst_is_timed_in_full(bursts):
    with Origin(answer(OK, pause=0.3)) as origin, bursts(origin) as twrk:
        twrk.send("0s 200ms 0s")
        report = twrk.report()
    assert 0 < timed(report) < len(origin.requests)
    assert report["latency_us"]["min"] >= 300e3


@pytest.mark.parametrize("threads", [1, 2])
def test_a_stall_that_is_longer_than_a_burst_counts_in_full(bursts, threads):
    lock, served, stall, every = threading.Lock(), itertools.count(1), 0.02, 100

    def stalls(connection):
        with lock:
            time.sleep(stall if next(served) % every == 0 else 0)
        return answer(OK)(connection)

    with Origin(stalls) as origin, bursts(origin, "-t", threads) as twrk:
        while len(origin.requests) < 40 * every:
            twrk.send("0s 2ms 0s")
        rate = twrk.report()["requests_per_second"]
    # The stalls alone hold the server to this rate.
    assert 0 < rate <= 1.25 * every / stall


def test_a_fixed_rate_does_not_catch_up_on_a_pause(bursts):
    with Origin() as origin, bursts(origin, "--rate", 100) as twrk:
        twrk.send("0s 100ms 0s")
        time.sleep(0.5)
        totals = twrk.send("0s 100ms 0s")
    assert 18 <= totals["replies"] <= 100 * totals["duration_seconds"] + 20


def test_forgetting_drops_the_warm_up_from_the_report(bursts):
    with Origin() as origin, bursts(origin) as twrk:
        warmup = twrk.send("0s 100ms 0s")["replies"]
        assert twrk.send("forget")["replies"] == 0
        assert twrk.send("0s 100ms 0s")["replies"] == len(origin.requests) - warmup
        assert timed(twrk.report()) <= len(origin.requests) - warmup


@pytest.mark.parametrize("line", ["soon", "1s", "1s 1s 1s 1s", "-1s 1s 0s"])
def test_a_line_that_is_no_burst_is_refused(bursts, line):
    with Origin() as origin, bursts(origin) as twrk:
        _, said = twrk.process.communicate(f"{line}\n", timeout=WAIT_SECONDS)
        assert (twrk.process.returncode > 0, origin.requests) == (True, [])
    assert "--bursts" in said
