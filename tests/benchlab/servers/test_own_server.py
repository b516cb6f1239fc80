"""A user's server in the local lab."""

import json
import re
import signal
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from benchlab.errors import ServerFailed
from benchlab.experiments import load_experiment
from benchlab.experiments.model import Load
from benchlab.paths import PROJECT
from benchlab.runner.hosts import hold_hosts
from benchlab.runner.launch import resolve
from tests.benchlab.by_hand import install, replies_to
from tests.benchlab.made_up import make_plan
from tests.userdata.native.programs import wait_until

pytestmark = pytest.mark.usefixtures("steady_machine")

# It detaches itself, and writes down who it is and each different request.
WITNESS = """
import http.server, os, sys
class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, wbufsize = "HTTP/1.1", -1
    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        seen = f"{os.getuid()} {self.path} {self.headers.get_all('Host')} {body}"
        if seen not in said:
            said.add(seen)
            print(seen, flush=True)
        self.wfile.write(b"HTTP/1.1 200 OK\\r\\nContent-Length: 3\\r\\n\\r\\nok\\n")
said, http.server.ThreadingHTTPServer.request_queue_size = set(), 512
if os.fork() == 0:
    os.setsid()
    http.server.ThreadingHTTPServer(("", int(sys.argv[1])), Handler).serve_forever()
"""
ASKED = """
run = "python3 witness.py {port} {engine}"
method = "put"
path = "/a?b=$(c)"
headers = { Host = "mine" }
body = "it's 100% $HOME"
expect = "ok"
options.engine = { epoll = "", uring = "ring" }
"""


@pytest.fixture
def plan_for(project):
    def write(table, files=None, steps=()):
        project({"lab.toml": f"[servers.mine]\nsource = 'src'\n{table}", "src/witness.py": WITNESS})
        project(files or {})
        return make_plan(load_experiment("http").for_server("mine"), steps=steps)

    return write


def test_init_leads_to_a_report_an_export_and_nothing_overwritten(project, command):
    folder = project({})

    def benchlab(*words, status=0):
        done = command(*words, status=status)
        return done.stdout + done.stderr * bool(status)

    benchlab("init")
    assert "already here" in benchlab("init", status=2)
    assert "mine" in [each["name"] for each in json.loads(benchlab("list", "servers", "--json"))]
    brief = ["--rounds", "2", "--duration", "200ms", "--steps", "application,last-drops"]
    benchlab("run", "--server", "mine", *brief, "--out", "run")

    steps = json.loads((folder / "run/summary.json").read_text())["steps"]
    assert [each["verdict"] == "not-applied" for each in steps] == [False, True, False]
    assert "--server mine" in (folder / "run/report.html").read_text()
    assert "python" in (folder / "run/profiles/baseline.folded").read_text()
    assert json.loads((folder / "run/run.json").read_text())["metric"] == "requests_per_second"
    export = ["export", "run", "--configuration", "last-drops", "--include", "last-drops"]
    assert "reno" in benchlab(*export)


def test_it_gets_the_users_request_as_nobody_and_its_whole_tree_is_counted_and_stopped(
    lab, hosts, plan_for
):
    script = "n = 0 function request() n = 1 - n return wrk.format(nil, '/' .. n) end"
    plan = plan_for(ASKED + "script = 'load.lua'", {"load.lua": script}, ["io-uring"])
    plan = resolve(hosts, plan)
    assert plan.contrasts[1].changes == {"server.engine": ("epoll", "uring")}

    answers = replies_to(hosts, plan, plan.variants[-1], 0.5)

    assert set(answers["client"].load.errors.values()) == {0}
    assert answers["server"].cpu.process_cores > 0.02
    said = lab.server.get(f"{lab.home}/state/server.log").decode()
    assert set(re.findall(r"65534 (\S+) \['mine'\] it's 100% \$HOME", said)) == {
        *("/a?b=$(c)", "/0", "/1")
    }
    listening = lab.server.run(["ss", "-Hltnp"], timeout=30).stdout
    look = ["cat", "/proc/{}/cmdline".format(re.search(r"pid=(\d+)", listening)[1])]
    assert lab.server.run(look, timeout=30).stdout.endswith("ring\0")
    hosts.release()
    assert "No such file" in lab.server.run(look, timeout=30).stderr


def test_changed_source_reaches_a_running_lab_and_unchanged_is_not_built_again(
    hosts, plan_for, tmp_path
):
    table = ASKED + f"build = 'cat version >>{tmp_path}/built'"
    for version in "112":
        install(hosts, plan_for(table, {"src/version": version}))
    assert (tmp_path / "built").read_text() == "12"

    begun = plan_for(table, {"src/version": "3"})
    plan_for(table, {"src/version": "4"})
    install(hosts, begun)
    assert (tmp_path / "built").read_text() == "123"


@pytest.mark.parametrize(
    ("table", "cause", "last_line"),
    [
        ("run = 'x'\nbuild = 'seq 99; false; echo no'", "build failed, with exit status 1", "99"),
        ("run = 'echo no database >&2; exit 3'", "exited before it answered", "no database"),
        ("run = './missing'", "exited before it answered", "./missing: not found"),
        (ASKED.replace('"ok"', '"yes"'), "wrong reply: 200 'ok", "100% $HOME"),
    ],
)
def test_a_fault_shows_the_servers_own_last_lines(hosts, plan_for, table, cause, last_line):
    with pytest.raises(ServerFailed) as failure:
        install(hosts, plan_for(table))
    first, *rest = str(failure.value).splitlines()
    assert cause in first
    assert any(line.endswith(last_line) for line in rest[-2:])
    assert len(rest) <= 20
    assert last_line not in failure.value.cause


@pytest.mark.full
def test_a_server_that_listens_only_on_localhost_is_told_so(hosts, plan_for):
    table = "run = 'python3 -u -m http.server --bind 127.0.0.1 {port}'"
    with pytest.raises(ServerFailed, match=r"(?s)not only of localhost.*Serving HTTP on 127"):
        install(hosts, plan_for(table))


def test_the_local_lab_refuses_a_container_and_real_time(hosts, project, plan_for):
    plan = plan_for(ASKED)
    fifo = plan.variants[0].model_copy(update={"options": {"scheduler": "fifo"}})
    install(hosts, plan)
    (outcome,) = replies_to(hosts, plan, fifo, 0.2)["server"].outcomes
    assert (outcome.status, "shares its machine" in outcome.detail) == ("unsupported", True)

    project({"lab.toml": "[servers.mine]\nimage = 'app.tar'", "app.tar": "x"})
    with pytest.raises(ServerFailed, match="use --on vm, ssh or aws"):
        install(hosts, make_plan(load_experiment("http").for_server("mine")))


def test_a_worker_that_is_slow_to_start_is_waited_for(lab, hosts, plan_for):
    # It is busy from before the first reply, which the witness logs, until a while after.
    slow = (
        "import os, time\n"
        "while not os.fstat(1).st_size: pass\n"
        "end = time.monotonic() + 0.4\n"
        "while time.monotonic() < end: pass\n"
        "print('started')"
    )
    table = ASKED.replace("python3 witness.py", "python3 slow.py & python3 witness.py")
    install(hosts, plan_for(table, {"src/slow.py": slow}))
    assert b"started" in lab.server.get(f"{lab.home}/state/server.log")


def endless_build(note):
    return f"run = 'x'\nbuild = 'sleep 600 & echo $! >{note}; wait'"


def test_giving_a_host_up_ends_a_build_on_it(lab, plan_for, tmp_path):
    plan, note = plan_for(endless_build(tmp_path / "pid")), tmp_path / "pid"
    with ThreadPoolExecutor() as pool:
        with hold_hosts(replace(lab, build_host=None), uuid.uuid4().hex, 1, print) as hosts:
            building = pool.submit(install, hosts, plan)
            wait_until(lambda: note.exists() and note.read_text())
        assert "the run has ended" in str(building.exception())
    assert lab.server.run(["test", "-e", f"/proc/{int(note.read_text())}"], timeout=30).status == 1


@pytest.mark.full
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_local_build_ends_with_the_command(plan_for, tmp_path, monkeypatch, ending):
    plan_for(endless_build(note := tmp_path / "pid"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    argv = [PROJECT / "scripts/benchlab", "run", "--server", "mine"]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as command:
        assert any("Building mine" in line for line in command.stderr)
        wait_until(lambda: note.exists() and note.read_text())
        command.send_signal(ending)
    wait_until(lambda: not Path("/proc", note.read_text().strip()).exists())


def test_a_server_may_stall_in_its_warm_up(lab, plan_for):
    stall = "time.sleep(0.5 * (next(count) == 9)); self.wfile"
    cold = "import itertools, time; count = itertools.count()" + WITNESS.replace(
        "self.wfile", stall
    )
    plan = plan_for(ASKED + "warmup = '2s'", {"src/witness.py": cold})
    variant = plan.variants[0].model_copy(update={"load": Load(connections=2)})
    with hold_hosts(replace(lab, reply_timeout_seconds=0.3), uuid.uuid4().hex, 1, print) as hosts:
        install(hosts, plan)
        answers = replies_to(hosts, plan, variant, 0.2)
    assert answers["client"].load.errors["timeout"] == 0
