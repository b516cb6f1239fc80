"""twrk's flags, its request and its exit status."""

import json
import os
import re
import socket
import subprocess

import pytest

from tests.userdata.native.origin import OK, Origin, answer
from tests.userdata.native.programs import (
    IO_URING_SETUP,
    NO_ERRORS,
    denying,
    only_line,
    run,
    status_field,
    succeed,
    threads_of,
    tserve,
    twrk,
    wait_until,
)


@pytest.fixture
def closed_port():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def test_version(native_build):
    assert re.fullmatch(
        r"twrk \d+\.\d+\.\d+ \(OpenSSL 3[.\d]+\)\n", succeed(native_build / "twrk", "-v")
    )


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([], "URL"),
        (["http://@", "http://@"], "one URL"),
        (["ftp://@"], "only http://, https:// and udp://"),
        (["http:///json"], "host"),
        (["http://[::1/"], "host"),
        (["http://127.0.0.1:65536/"], "port"),
        (["http://@x/"], "port"),
        (["http://@/a b"], "percent-encode"),
        (["http://@", "-t", "0"], "-t"),
        (["http://@", "-c", "1.5"], "-c"),
        (["http://@", "-c", "1"], "lower -t"),
        (["http://@", "-c", "1k"], "ulimit"),
        (["http://@", "-d", "0"], "-d"),
        (["http://@", "-d", "nan"], "nan"),
        (["http://@", "-d", "9999999999h"], "-d"),
        (["http://@", "-D", "-1"], "-D"),
        (["http://@", "--timeout", "2 weeks"], "--timeout"),
        (["http://@", "-d"], "-d needs a value"),
        (["http://@", "-H", "no colon"], "Name: value"),
        (["http://@", "-H", "A: b\r\nC: d"], "line break"),
        (["http://@", "-s", "post.lua"], "cannot read 'post.lua'"),
        (["http://@", "--rate", "0"], "--rate"),
        (["http://@", "--rate", "fast"], "--rate"),
        (["http://@", "--pipeline", "0"], "--pipeline"),
        (["http://@", "--pipeline", "2", "-H", "Connection: close"], "pipelined"),
        (["http://@", "--method", "GET /"], "--method"),
        (["http://@", "--method", ""], "--method"),
        (["http://@", "--body", "a", "--body", "b"], "only one"),
        (["http://@", "--body-file", "/"], "Is a directory"),
        (["http://@", "--body-file", "/dev/zero"], "64 MiB"),
        (["http://@", "--body", "x" * 100_000, "--pipeline", "60k"], "lower --pipeline"),
        (["http://@", "-H", "Content-Length: 5"], "lacks the body"),
        (["http://@", "--engine", "select"], "uring or epoll"),
        (["http://@", "--turbo"], "--turbo"),
    ],
)
def test_bad_flags_get_one_line(native_build, closed_port, arguments, named):
    arguments = [word.replace("@", f"127.0.0.1:{closed_port}") for word in arguments]
    result = run("prlimit", "--nofile=100", native_build / "twrk", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert named in only_line(result.stderr)


def test_nothing_to_connect_to(native_build, closed_port):
    result = run(native_build / "twrk", "--json", f"http://127.0.0.1:{closed_port}/")
    assert (result.returncode, result.stdout) == (1, "")
    assert "Connection refused" in only_line(result.stderr)


def test_a_name_that_does_not_resolve(native_build):
    result = run("unshare", "-Un", native_build / "twrk", "http://nowhere.invalid/")
    assert (result.returncode, result.stdout) == (1, "")
    assert "cannot resolve nowhere.invalid" in only_line(result.stderr)


@pytest.mark.parametrize(
    ("path", "headers", "expected"),
    [
        ("", [], ["GET / HTTP/1.1", "Host: localhost:PORT"]),
        ("?q#part", ["A: b"], ["GET /?q HTTP/1.1", "Host: localhost:PORT", "A: b"]),
        ('/a"\\', ["A: b", "host: other"], ['GET /a"\\ HTTP/1.1', "A: b", "host: other"]),
    ],
)
def test_the_request(native_build, path, headers, expected):
    with Origin() as origin:
        url = f"http://localhost:{origin.port}{path}"
        report = twrk(native_build, url, "-d", 0.1, *[f"-H{header}" for header in headers])
    assert origin.requests[0] == [line.replace("PORT", str(origin.port)) for line in expected]
    assert report["url"] == url


def test_asking_to_close_expects_a_close(native_build):
    with Origin(answer(OK, close=True)) as origin:
        report = twrk(native_build, "-H", "Connection: close", origin.url)
    assert report["errors"] == NO_ERRORS
    assert report["requests"] > 1


@pytest.mark.parametrize("duration", ["0.06", "0.06s", "60ms", "60000us", "0.001m"])
def test_times_take_units_and_fractions(native_build, duration):
    with Origin() as origin:
        assert twrk(native_build, "-d", duration, origin.url)["duration_seconds"] == 0.06


def test_falls_back_to_epoll_with_a_notice(native_build):
    with Origin() as origin:
        command = [native_build / "twrk", "--json", "-d", 0.2, origin.url]
        result = run(*denying(IO_URING_SETUP), *command)
    report = json.loads(result.stdout)
    assert (result.returncode, report["engine"], report["errors"]) == (0, "epoll", NO_ERRORS)
    assert report["requests"] > 0
    assert "falling back to epoll" in only_line(result.stderr)


@pytest.mark.parametrize("first_cpu", [0, -1])
def test_pin_cpus_goes_round_the_inherited_mask(native_build, first_cpu):
    cpus = sorted(os.sched_getaffinity(0))[first_cpu:]
    mask = ["taskset", "-c", ",".join(map(str, cpus))]
    with Origin(answer()) as origin:
        command = [*mask, native_build / "twrk", "-P", "-t3", "-c3", "-T1m", origin.url]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            try:
                wait_until(lambda: len(origin.requests) == 3)
                pins = [status_field(task, "Cpus_allowed_list") for task in threads_of(process)]
            finally:
                process.kill()
    assert pins[1:] == [str(cpus[thread % len(cpus)]) for thread in range(3)]


def test_json_has_the_documented_shape(native_build):
    with tserve(native_build) as server:
        report = twrk(native_build, "-t", 2, "-c", 4, "--latency", server.url())
    assert " ".join(report) == (
        "version url engine threads connections duration_seconds requests bytes "
        "requests_per_second prorated_requests_per_second bytes_per_second latency_us errors "
        "statuses bodies first_wrong_status first_wrong_body retries requests_in_flight "
        "cpu_seconds cpu_limited interrupted pipeline rate send_lag_us tls latency_histogram_us"
    )
    assert " ".join(report["latency_us"]) == "mean stdev min max p50 p90 p99 p99_9 p99_99"
    assert (report["engine"], report["threads"], report["connections"]) == ("uring", 2, 4)
    assert report["cpu_seconds"] > 0


def test_cpu_seconds_leave_out_the_warm_up(native_build):
    with tserve(native_build) as server:
        report = twrk(native_build, "-c", 64, "-D", 0.7, "-d", 0.02, server.url())
    assert report["cpu_seconds"] < 0.06
