"""twrk udp:// against a scripted server that keeps its own record."""

import json
import re
import signal
import subprocess
import time
from collections import Counter

import pytest

from tests.userdata.native.echoes import Mock, datagram_socket, echo, techo
from tests.userdata.native.programs import (
    IO_URING_SETUP,
    NO_ERRORS,
    WAIT_SECONDS,
    denying,
    only_line,
    run,
    succeed,
    twrk,
    wait_until,
)

OUTCOMES = ("answered", "late", "lost")


def silence(_index, _request):
    return []


def outcomes(report):
    """Checks what holds for every report, and returns the counts that are not about success."""
    counts = report["datagrams"]
    assert counts["sent"] == sum(counts[name] for name in OUTCOMES)
    assert counts["answered"] == report["requests"] == report["bytes"] / counts["size"]
    assert counts["answered"] == sum(count for _, count in report["latency_histogram_us"])
    assert report["errors"]["timeout"] == 0
    return {name: counts[name] for name in ("late", "lost", "duplicate") if counts[name]}


def against(build, behave, *options):
    with Mock(behave) as mock:
        report = twrk(build, *options, mock.url)
    return report, mock


@pytest.mark.parametrize("pace", [["--in-flight", 3], ["--rate", 2000]])
def test_each_flow_has_its_port_and_each_request_counts_once(build, engine, pace):
    report, mock = against(build, echo, "--engine", engine, "-t", 2, "-c", 7, "-d", 0.15, *pace)
    assert (outcomes(report), report["errors"], report["engine"]) == ({}, NO_ERRORS, engine)
    assert report["requests"] == len(mock.requests) == len(set(mock.requests))
    assert len(set(mock.ports)) == 7
    assert {len(request) for request in mock.requests} == {100}
    if report["rate"]:
        assert report["requests"] + report["unsent"] == pytest.approx(300, abs=2)


@pytest.mark.parametrize("size", [16, 23, 65507])
def test_sizes(build, engine, size):
    report, mock = against(build, echo, "--engine", engine, "--size", size, "-d", 0.05)
    assert (outcomes(report), report["errors"]) == ({}, NO_ERRORS)
    assert {len(request) for request in mock.requests} == {size}


def test_every_kind_of_reply_counts_once(build, engine):
    def flipped(request, at):
        return request[:at] + bytes([request[at] ^ 1]) + request[at + 1 :]

    def behave(index, request):
        script = [
            [(0, request)],
            [(0.35, request), (0.36, request)],
            [],
            [(0, request)] * 3,
            *([(0, flipped(request, at))] for at in (0, 50, 99)),
            [(0, request[:-1]), (0, request + b"!"), (0, b""), (0, request)],
        ]
        return script[min(index, len(script)) % len(script)]

    options = ["--engine", engine, "--in-flight", 8, "-d", 0.6, "--timeout", 0.3]
    report, mock = against(build, behave, *options)
    assert outcomes(report) == {"late": 1, "lost": 4, "duplicate": 3}
    assert report["datagrams"]["sent"] == len(mock.requests)
    assert (report["corrupt_replies"], report["errors"]) == (6, {**NO_ERRORS, "read": 6})


def test_a_reply_to_the_wrong_flow_is_corrupt(native_build):
    def behave(index, request):
        return [(0, mock.requests[0])] if index == 1 else [(0, request)]

    with Mock(behave) as mock:
        report = twrk(native_build, "-c", 2, "-d", 0.05, "--timeout", 0.3, mock.url)
    assert (outcomes(report), report["corrupt_replies"]) == ({"lost": 1}, 1)


def test_reordered_replies_keep_their_own_latency(build, engine):
    def behave(index, request):
        return [(0.1 if index % 2 else 0, request)]

    report, mock = against(build, behave, "--engine", engine, "--rate", 400, "-d", 0.1)
    slow = sum(count for value, count in report["latency_histogram_us"] if value >= 99_900)
    assert outcomes(report) == {}
    assert len(mock.requests) // 2 <= slow < len(mock.requests) == report["requests"]


def test_a_loss_does_not_stall_its_flow(native_build, engine):
    def behave(index, request):
        return [] if index in (2, 4, 6) else [(0, request)]

    report, _ = against(native_build, behave, "--engine", engine, "-d", 0.5, "--timeout", 0.6)
    assert outcomes(report) == {"lost": 3}
    assert report["requests"] > 4


def test_a_dead_server_is_asked_ever_more_rarely(native_build):
    report, mock = against(native_build, silence, "-c", 2, "--in-flight", 5, "-d", 0.8, "-T", 0.4)
    assert (report["requests"], report["errors"]) == (0, NO_ERRORS)
    assert outcomes(report) == {"lost": len(mock.requests)}
    assert all(10 <= count <= 5 * 8 for count in Counter(mock.ports).values())


def test_a_slow_server_gets_no_more_than_was_asked_for(native_build):
    """Before its first reply, slow cannot be told from lost. So the count starts afterwards."""
    options = ["--in-flight", 4, "-D", 0.4, "-d", 0.4]
    report, mock = against(native_build, lambda _, request: [(0.1, request)], *options)
    assert outcomes(report) == {}
    assert 4 <= report["requests"] <= 4 * 5
    assert len(mock.requests) > report["requests"]


def test_a_loss_in_the_warm_up_is_neither_counted_nor_waited_for(native_build):
    def behave(index, request):
        return [[], [(0, request)] * 2][index] if index < 2 else [(0, request)]

    with Mock(behave) as mock:
        options = ["--json", "-c", 2, "-D", 0.3, "-d", 0.1, "-T", "1h", mock.url]
        report = json.loads(run(native_build / "twrk", *options).stdout)
    assert outcomes(report) == {}
    assert report["requests"] > 0


def test_an_open_loop_counts_its_own_pause_as_latency_and_not_as_loss(native_build):
    with Mock() as mock:
        command = [native_build / "twrk", "--json", "-t1", "-c1", "-d0.8", "-R200", mock.url]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            wait_until(lambda: mock.requests)
            process.send_signal(signal.SIGSTOP)
            time.sleep(0.2)
            process.send_signal(signal.SIGCONT)
            report = json.load(process.stdout)
    assert outcomes(report) == {}
    assert report["latency_us"]["p90"] > 50_000 < report["send_lag_us"]["p90"]


def test_a_rate_beyond_twrk_is_not_claimed(native_build):
    with techo(native_build, "--calls", "batched") as server:
        report = twrk(native_build, "--rate", "100M", "-d", 0.1, "-T", 0.2, server.url)
    outcomes(report)
    assert report["datagrams"]["sent"] + report["unsent"] == pytest.approx(10**7, abs=2)
    assert report["unsent"] > report["datagrams"]["sent"]


def test_ctrl_c_does_not_count_requests_on_their_way_as_lost(native_build):
    with Mock(lambda _, request: [(0.2, request)]) as mock:
        options = ["--json", "--announce", "-t1", "-c1", "-d1m", "-T1m", "--in-flight=4"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([native_build / "twrk", *options, mock.url], **pipes) as process:
            wait_until(lambda: len(mock.requests) > 24)
            process.send_signal(signal.SIGINT)
            output, notices = process.communicate(timeout=WAIT_SECONDS)
    report = json.loads(output)
    assert (process.returncode, notices, report["interrupted"]) == (0, "twrk: measuring\n", True)
    assert outcomes(report) == {}
    assert 0 < report["datagrams"]["sent"] < len(mock.requests)


def test_refusals_are_socket_errors(build, engine):
    # A socket that is connected elsewhere holds the port, and takes nothing from twrk.
    with datagram_socket() as holder:
        holder.bind(("127.0.0.1", 0))
        holder.connect(holder.getsockname())
        url = f"udp://127.0.0.1:{holder.getsockname()[1]}"
        report = twrk(build, "--engine", engine, "-d", 0.1, "-T", 0.05, url)
    assert report["requests"] == 0
    assert 0 < report["errors"]["connect"] <= outcomes(report)["lost"] < 10


def test_ipv6(native_build, engine):
    with techo(native_build, "--bind", "::1") as server:
        report = twrk(native_build, "--engine", engine, "-d", 0.1, f"udp://[::1]:{server.port}")
        assert server.each("sockets", "packets") == [report["requests"]] != [0]


@pytest.mark.parametrize("address", ["::1", "127.0.0.1"])
def test_of_a_names_addresses_the_one_that_answers_is_used(native_build, tmp_path, address):
    hosts = tmp_path / "hosts"
    hosts.write_text("::1 both\n127.0.0.1 both\n")
    with_hosts = ["unshare", "-m", "sh", "-c", f'mount --bind {hosts} /etc/hosts && exec "$@"', "-"]
    with techo(native_build, "--bind", address) as server:
        report = twrk(native_build, "-d", 0.1, f"udp://both:{server.port}", prefix=with_hosts)
    assert (outcomes(report), report["errors"]) == ({}, NO_ERRORS)


def test_the_text_report_and_the_fallback(build):
    with Mock(lambda index, request: [] if index == 1 else [(0, request)]) as mock:
        options = ["-c", 3, "-d", 0.1, "-T", 0.3, "--latency", "--pin-cpus", mock.url]
        result = run(*denying(IO_URING_SETUP), build / "twrk", *options)
    sent = len(mock.requests)
    assert result.returncode == 0
    assert "falling back to epoll" in result.stderr.splitlines()[0]
    assert re.search("2 threads and 3 flows\n.*Latency Distribution", result.stdout, re.DOTALL)
    assert (
        f"  Datagrams: sent {sent}, answered {sent - 1}, late 0, lost 1 ({100 / sent:.3f}%), "
        "duplicate 0\nRequests/sec:"
    ) in result.stdout


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["udp://127.0.0.1"], "needs a port"),
        (["udp://@/path"], "only a host and a port"),
        (["udp://me:secret@@"], "only a host and a port"),
        (["--size", "15", "udp://@"], "--size"),
        (["--size", "65508", "udp://@"], "--size"),
        (["--in-flight", "0", "udp://@"], "--in-flight"),
        (["--in-flight", "2", "-R", "9", "udp://@"], "both set the pace"),
        (["--pipeline", "1", "udp://@"], "--pipeline is only for HTTP"),
        (["udp://@", "-H", "A: b"], "--header is only for HTTP"),
        (["--body", "x", "udp://@"], "--body is only for HTTP"),
        (["--method", "GET", "udp://@"], "--method is only for HTTP"),
        (["-s", "/dev/null", "udp://@"], "--script is only for HTTP"),
        (["--size", "100", "http://@"], "--size is only for udp://"),
        (["--in-flight", "1", "http://@"], "--in-flight is only for udp://"),
    ],
)
def test_bad_options_are_named(native_build, options, named):
    with Mock() as mock:
        place = f"127.0.0.1:{mock.port}"
        words = [re.sub("@(?!@)", place, word) for word in options]
        result = run(native_build / "twrk", *words)
    assert (result.returncode, result.stdout, mock.requests) == (2, "", [])
    assert named in only_line(result.stderr)


def test_help_names_the_options(native_build):
    assert re.search("--size.*\n.*--in-flight", succeed(native_build / "twrk", "--help"))
