"""Builds every folder in userdata/servers from its registries, and runs it in the local lab."""

import dataclasses
import json
import os
import re
import subprocess
import time
import uuid
from email.utils import parsedate_to_datetime
from pathlib import Path

import pytest

from benchlab.experiments import load_experiment
from benchlab.labs import local
from benchlab.runner.hosts import hold_hosts
from benchlab.servers.loading import BUILT_IN, built_in_for
from tests.benchlab.by_hand import install, replies_to
from tests.benchlab.made_up import make_plan

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("steady_machine")]

GET = "GET /json HTTP/1.1\r\nHost: lab\r\n\r\n"
# A frame that each runtime can name. A server that is not here needs only some named frames.
FRAMES = {
    "fastapi": r"_PyEval_EvalFrameDefault",
    "fasthttp": r"fasthttp\.\(\*Server\)\.serveConn.*;main\.route",
    "gin": r"gin\.\(\*Engine\)\.ServeHTTP.*;main\.greet",
    "gnet": r"main\.\(\*server\)\.OnTraffic;main\.answer",
    "granian": r"_PyEval_EvalFrameDefault",
    "hyper": r"tokio.*;.*hyper",
    "may-minihttp": r"generator::.*;.*generator::",
    "netty": r"EpollIoHandler.*;void Routes\.",
    "nginx": r";njs_\w+",
    "node": r"parserOnIncoming.*;JS:\S?route ",
    "uvicorn": r"_PyEval_EvalFrameDefault",
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # Go finds its build cache by the same variable, and need not start from nothing.
        patch.setenv("GOCACHE", str(Path.home() / ".cache/go-build"))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("a cache")))
        with local.open_lab(print) as opened:
            # A busy machine is no fault of the server's.
            yield dataclasses.replace(opened, reply_timeout_seconds=30)


@pytest.fixture
def run_trial(lab):
    """The server stays up until the test ends."""
    with hold_hosts(lab, uuid.uuid4().hex, 30, print) as hosts:

        def run(name):
            plan = make_plan(load_experiment("http").for_server(name), steps=())
            install(hosts, plan)
            return replies_to(hosts, plan, plan.variants[0], 2, is_profile=True)

        yield run


def ask(lab, replies, *pieces):
    program = ["python3", str(Path(__file__).with_name("ask.py"))]
    done = lab.client.run([*program, lab.server_address, str(replies), *pieces], timeout=60)
    assert done.status == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("name", built_in_for("http"))
def test_it_builds_takes_a_load_answers_rightly_and_has_symbols(lab, run_trial, name):
    answers = run_trial(name)

    assert [each.error or each.after_load for each in answers.values()] == [None] * 2
    assert answers["client"].load.requests > 0
    assert set(answers["client"].load.errors.values()) == {0}
    # No line for each request.
    assert len(lab.server.get(f"{lab.home}/state/server.log").splitlines()) <= 10 * os.cpu_count()

    sockets = lab.server.run(["ss", "-Hltn", "sport = :8080"], timeout=30).stdout
    assert {line.split()[3] for line in sockets.splitlines()} == {"0.0.0.0:8080"}

    *greetings, missing = ask(lab, 4, GET, GET + GET[:9], GET[9:] + GET.replace("json", "other"))
    assert missing["status"] == 404
    for reply in greetings:
        assert (reply["status"], reply["body"]) == (200, '{"message":"Hello, World!"}')
        assert (reply["content-type"], reply["content-length"]) == ("application/json", "27")
    first, _, last = (parsedate_to_datetime(each["date"]).timestamp() for each in greetings)
    assert time.time() - 60 < first < last <= time.time()

    profile = answers["server"].profile
    frames = {frame for line in profile.splitlines() for frame in line.rsplit(" ", 1)[0].split(";")}
    assert len([frame for frame in frames if not frame.endswith("]")]) >= 8
    assert re.search(FRAMES.get(name, ""), profile)


def test_gnet_closes_when_asked_and_on_what_it_cannot_read(lab, run_trial):
    run_trial("gnet")

    def statuses(request):
        return [reply["status"] for reply in ask(lab, 2, request)]

    assert statuses(GET.replace("Host", "connection: Close\r\nHost") + GET) == [200]
    assert statuses(GET.replace("1.1", "1.0") + GET) == [200]
    assert statuses(GET.replace("Host", "Content-Length: 0\r\nHost") + GET) == [200, 200]
    assert statuses(GET.replace("Host", f"Content-Length: {len(GET)}\r\nHost") + GET) == [413]
    assert statuses("x" * (16 * 1024 + 1)) == []


def test_go_and_rust_are_formatted():
    assert subprocess.check_output(["gofmt", "-l", BUILT_IN], text=True) == ""
    rust = BUILT_IN.glob("*/src/*.rs")
    subprocess.run(["rustfmt", "--check", "--edition=2024", *rust], check=True)
