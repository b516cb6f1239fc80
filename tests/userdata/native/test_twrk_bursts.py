"""twrk --bursts, against a server that keeps its own count."""

import json
import subprocess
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
    assert report["duration_seconds"] == pytest.approx(0.2, abs=0.01)


def test_a_reply_that_comes_after_the_burst_is_timed_in_full(bursts):
    with Origin(answer(OK, pause=0.3)) as origin, bursts(origin) as twrk:
        twrk.send("0s 200ms 0s")
        report = twrk.report()
    assert timed(report) == len(origin.requests) == 2
    assert report["latency_us"]["min"] >= 300e3


def test_a_fixed_rate_does_not_catch_up_on_a_pause(bursts):
    with Origin() as origin, bursts(origin, "--rate", 100) as twrk:
        twrk.send("0s 100ms 0s")
        time.sleep(0.5)
        assert twrk.send("0s 100ms 0s")["replies"] == pytest.approx(20, abs=2)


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
