"""Statuses and bodies under load: --accept-status and --expect-file."""

import gzip
import itertools
import json
import random
import signal
import subprocess
import threading
import zlib

import pytest

from agent.reply import shape
from tests.userdata.native.origin import OK, Origin, answer, in_turn, reply
from tests.userdata.native.programs import (
    HERE,
    NATIVE,
    NO_ERRORS,
    WAIT_SECONDS,
    compile_c,
    only_line,
    run,
    succeed,
    tserve,
    twrk,
)
from tests.userdata.native.tls_origin import TlsOrigin
from tests.userdata.native.wire import JSON_BODY

BODY = b'{"id": 7}'
LARGE = b"<" + random.Random(1).randbytes(1_200_000) + b">"


@pytest.fixture
def expecting(tmp_path):
    def options(body):
        (tmp_path / "expected").write_bytes(body)
        return ["--expect-file", tmp_path / "expected"]

    return options


def play(build, behaviours, *options, server=Origin):
    """The report of a run that gets just these replies, however long they take."""
    all_taken = threading.Event()

    def note_the_end(_):
        all_taken.set()
        return True

    with server(in_turn(*behaviours, note_the_end)) as origin:
        command = [build / "twrk", "--json", "-t1", "-c1", "-d1h", "-T1h", *options, origin.url]
        with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
            try:
                assert all_taken.wait(WAIT_SECONDS)
                process.send_signal(signal.SIGINT)
                output, _ = process.communicate(timeout=WAIT_SECONDS)
            finally:
                process.kill()
    assert process.returncode == 0
    report = json.loads(output)
    assert report["requests"] == sum(report["statuses"].values()) == len(behaviours)
    return report


def byte_by_byte(text):
    return answer(*(bytes([byte]) for byte in text), pause=0.0001)


@pytest.mark.parametrize(
    ("accepted", "errors", "first"),
    [(None, 2, 404), ("200,404", 3, 302), ("2xx,3XX,404", 1, 503), ("302", 4, 200)],
)
def test_statuses_are_counted_and_held_to_the_list(checked_build, accepted, errors, first):
    statuses = [200, 302, 201, 404, 503]
    replies = [answer(reply(b"body of %d" % status, status)) for status in statuses]
    report = play(checked_build, replies, *(["--accept-status", accepted] if accepted else []))
    assert report["statuses"] == {str(status): 1 for status in statuses}
    assert report["errors"] == NO_ERRORS | {"status": errors}
    example = {"status": first, "body_start": f"body of {first}"}
    assert (report["first_wrong_status"], report["first_wrong_body"]) == (example, None)


def test_a_body_is_like_the_file_if_only_its_numbers_and_ids_differ(checked_build, tmp_path):
    (tmp_path / "like").write_bytes(b'{"id": 7, "key": "a1"} took 5ms\n')
    alike = [
        b'{"id": -31.5, "key": "QwertyUiopAsdfGhjkl"} took 120ms',
        b' {"id": ' + b"9" * 9000 + b', "key": "0"} took 0',
    ]
    unlike = [b'{"id": 7, "key": "none"} took 5ms', b'{"id": 7, "key": "a1"} took long', b"{"]
    replies = [answer(reply(body)) for body in alike + unlike] + [byte_by_byte(reply(alike[0]))]
    unknown = b"HTTP/1.1 200 OK\r\nContent-Encoding: br\r\nContent-Length: 1\r\n\r\nx"

    report = play(checked_build, [*replies, answer(unknown)], "--expect-like", tmp_path / "like")

    assert report["bodies"] == {"checked": 6, "wrong": 3}
    assert report["first_wrong_body"]["body_start"] == unlike[0].decode()
    wanted = shape((tmp_path / "like").read_bytes())
    assert [shape(body) == wanted for body in alike + unlike] == [True] * 2 + [False] * 3


def test_only_the_start_of_a_long_shape_is_compared(checked_build, tmp_path):
    start = b"<p>item 1</p>" * 400
    (tmp_path / "like").write_bytes(start + b"end")
    bodies = [start.replace(b"1", b"234") + b"other words", start[:4000], b"sorry" + start]
    replies = [answer(reply(body)) for body in bodies]
    report = play(checked_build, replies, "--expect-like", tmp_path / "like")
    assert report["bodies"] == {"checked": 3, "wrong": 2}
    assert [shape(body) == shape(start) for body in bodies] == [True, False, False]


def test_nothing_of_the_warm_up_is_reported(checked_build, expecting):
    script = in_turn(answer(reply(b"", 302)), answer(reply(b"cold")), answer(OK))
    with Origin(script) as origin:
        options = ["-D", 0.4, "--accept-status", 200, *expecting(b"ok")]
        report = twrk(checked_build, *options, origin.url)
    assert report["statuses"] == {"200": report["requests"]}
    assert (report["first_wrong_status"], report["first_wrong_body"]) == (None, None)
    assert report["bodies"]["wrong"] == 0 < report["bodies"]["checked"]


def test_an_accepted_status_other_than_2xx_need_not_hold_a_range(checked_build, tmp_path):
    (tmp_path / "paths").write_text("/file 0-0\n")
    options = ["--paths", tmp_path / "paths", "--accept-status", "2xx,404"]
    report = play(checked_build, [answer(reply(b"", 404)), answer(OK)], *options)
    assert report["errors"] == NO_ERRORS | {"status": 1}


@pytest.mark.parametrize("server", [Origin, TlsOrigin])
def test_bodies_are_compared_decoded_and_stripped(checked_build, engine, expecting, server):
    packed = gzip.compress(BODY)
    right = [
        answer(reply(BODY)),
        answer(reply(b"\t\v\f " + BODY + b"\r\n", 201, "identity")),
        answer(reply(BODY, chunk_size=2)),
        byte_by_byte(reply(b"  " + BODY + b"  ")),
        byte_by_byte(reply(packed, coding="GZIP", chunk_size=7)),
        answer(reply(gzip.compress(BODY[:4]) + gzip.compress(BODY[4:]), coding="x-gzip")),
        answer(reply(zlib.compress(BODY + b" " * 100_000), coding="deflate")),
        answer(reply(zlib.compress(BODY)[2:-4], coding="deflate")),
        answer(b"HTTP/1.1 103 Hints\r\nContent-Encoding: gzip\r\n\r\n" + reply(BODY)),
        answer(b"HTTP/1.1 200 OK\r\n\r\n" + BODY, close=True),
    ]
    wrong = [
        answer(reply(gzip.compress(b'{"error": "busy"}'), 202, "gzip")),
        answer(reply(b"")),
        answer(reply(BODY[:-1])),
        answer(reply(BODY + b" x")),
        byte_by_byte(reply(BODY.replace(b" ", b"  "))),
        answer(reply(packed)),
        answer(reply(BODY, coding="gzip")),
        answer(reply(packed[:-1], coding="gzip")),
        answer(reply(packed[:-8] + bytes(4) + packed[-4:], coding="gzip")),
        answer(reply(zlib.compress(BODY) + b"x", coding="deflate")),
    ]
    unchecked = [answer(reply(b"none", 404)), answer(reply(b"elsewhere", 302))]
    options = ["--engine", engine, "--accept-status", "2xx,404", *expecting(b" " + BODY + b"\n")]
    report = play(checked_build, [*right, *unchecked, *wrong], *options, server=server)
    assert report["bodies"] == {"checked": len(right) + len(wrong), "wrong": len(wrong)}
    assert report["first_wrong_body"] == {"status": 202, "body_start": '{"error": "busy"}'}
    assert report["errors"] == NO_ERRORS | {"status": 1}


def test_large_bodies_are_compared_to_their_last_byte(checked_build, engine, expecting):
    spoilt = LARGE[:-1] + b"!"
    replies = [
        reply(LARGE, 404),  # From here on the connection reads in bulk, and drops what it can.
        reply(LARGE),
        reply(spoilt),
        reply(LARGE, chunk_size=100_000),
        reply(gzip.compress(LARGE, 1), coding="gzip"),
        reply(gzip.compress(spoilt, 1), coding="gzip"),
        reply(b"x" * 100_000, 500),
    ]
    options = ["--engine", engine, "--accept-status", "200,404", *expecting(LARGE)]
    report = play(checked_build, list(map(answer, replies)), *options)
    assert report["bodies"] == {"checked": 5, "wrong": 2}
    assert report["first_wrong_status"] == {"status": 500, "body_start": "x" * 256}


def test_a_body_in_an_unknown_coding_never_passes(native_build, expecting):
    with Origin(answer(reply(BODY, coding="br"))) as origin:
        done = run(native_build / "twrk", "--json", *expecting(BODY), origin.url)
    assert (done.returncode, done.stdout) == (1, "")
    assert "'Content-Encoding: br'; ask only for gzip" in only_line(done.stderr)


def test_any_bytes_make_a_valid_example(checked_build, expecting):
    text = '\0\x1b"\\\x7f é€😀'
    invalid = b"\xff\xc0\x80\xe0\x80\x80\xed\xa0\x80\xf0\x80\x80\x80\xf4\x90\x80\x80\xe2\x82"
    replies = [
        answer(reply(text.encode() + invalid, 500)),
        answer(reply(("x" * 255 + "é").encode(), coding="gzip")),
    ]
    report = play(checked_build, replies, "--accept-status", 200, *expecting(BODY))
    assert report["first_wrong_status"]["body_start"] == text + "\ufffd" * len(invalid)
    assert report["first_wrong_body"]["body_start"] == "x" * 255 + "\ufffd"


def test_only_a_scripts_requests_for_the_same_thing_are_checked(checked_build, expecting, tmp_path):
    (tmp_path / "script.lua").write_text("""
        local requests = {
          wrk.format(nil, "/other"),
          wrk.format(nil, "/?query"),
          wrk.format("PUT"),
          wrk.format(nil, nil, nil, "another body"),
          wrk.format(nil, nil, { Range = "bytes=0-1" }),
          wrk.format(nil, nil, { Authorization = "token" }),
          wrk.format(),
        }
        function request() return table.concat(requests) end
        function response(status, headers, body) assert(#body > 0) end
    """)
    replies = [*[answer(reply(b"else"))] * 5, byte_by_byte(reply(BODY)), answer(reply(b"denied"))]
    options = ["-s", tmp_path / "script.lua", "--body", "a body", *expecting(BODY)]
    report = play(checked_build, replies, *options)
    assert report["bodies"] == {"checked": 2, "wrong": 1}
    assert report["first_wrong_body"]["body_start"] == "denied"


def test_only_the_urls_own_line_of_paths_is_checked(checked_build, expecting, tmp_path):
    (tmp_path / "paths").write_text("/json\n/plaintext\n")
    with tserve(checked_build) as server:
        options = ["--paths", tmp_path / "paths", "--pipeline", 8, *expecting(JSON_BODY)]
        report = twrk(checked_build, *options, server.url())
    assert report["bodies"]["wrong"] == 0 < report["bodies"]["checked"] < report["requests"]


def test_a_fault_at_one_place_in_a_pipeline_is_found(checked_build, engine, expecting):
    batches = itertools.cycle([*[b""] * 99, OK * 57 + reply(b"no") + OK * 42])
    with Origin(lambda connection: answer(next(batches))(connection)) as origin:
        options = ["--engine", engine, "--pipeline", 100, "-d", 0.5, *expecting(b"ok")]
        report = twrk(checked_build, *options, origin.url)
    assert 0 < report["bodies"]["wrong"] < report["bodies"]["checked"] / 20


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """The numbers of the replies that are taken, on a made-up clock."""
    sources = [HERE / "sampler_driver.c", NATIVE / "twrk/sampler.c"]
    driver = compile_c(tmp_path_factory.mktemp("sampler") / "driver", "-O2", *sources)
    return lambda *numbers: list(map(int, succeed(driver, *numbers).split()))


def test_a_slow_server_has_every_body_checked(sample):
    assert sample(100, 750, 6000) == list(range(6000))
    assert sample(1 << 20, 30, 1000) == list(range(1000))


def test_a_fast_servers_sample_is_small_even_and_blind_to_no_pattern(sample):
    taken = sample(100, 1_000_000, 4_000_000)
    tenths = [sum(number // 100_000 == tenth for number in taken) for tenth in range(2, 20)]
    assert 60 < min(tenths) <= max(tenths) < 140
    assert len(taken) < 7000
    late = [number for number in taken if number >= 200_000]
    for period in (2, 16, 100, 128, 250):
        assert len({number % period for number in late}) == period


def test_fewer_large_bodies_are_checked(sample):
    assert 280 < len(sample(1 << 20, 10_000, 100_000)) < 420


def test_the_sample_of_large_bodies_has_settled_after_a_short_warm_up(sample):
    assert sum(number >= 2000 for number in sample(16 << 20, 10_000, 7000)) <= 4


def test_a_short_run_checks_a_body_however_large(native_build, tmp_path):
    with (tmp_path / "expected").open("wb") as file:
        file.truncate(60 << 20)
    with Origin() as origin:
        options = ["-D", 0.3, "-d", 0.3, "--expect-file", tmp_path / "expected"]
        assert twrk(native_build, *options, origin.url)["bodies"]["wrong"] > 0


def test_the_text_report_has_the_checks_among_its_notes(native_build, expecting):
    with Origin() as origin:
        options = ["-d", 0.2, "--accept-status", 201, "--retry-closed", *expecting(BODY)]
        done = run(native_build / "twrk", *options, origin.url)
    assert " replies, not accepted\nBodies: 0 checked, 0 wrong\nRetries: 0\n" in done.stderr


@pytest.mark.parametrize("statuses", ["", "20", "2000", "200,", ",200", "2x0", "099", "200 404"])
def test_a_bad_list_of_statuses_is_refused(checked_build, statuses):
    done = run(checked_build / "twrk", "--accept-status", statuses, "http://127.0.0.1:1/")
    assert (done.returncode, done.stdout) == (2, "")
    assert "such as 200,404 or 2xx,404" in only_line(done.stderr)
