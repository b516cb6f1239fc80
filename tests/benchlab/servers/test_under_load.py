"""What a real trial makes of a server that misbehaves, keeps state or holds secrets."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from benchlab.errors import BadInput
from benchlab.experiments import Experiment
from tests.benchlab.by_hand import install, line_of
from tests.benchlab.made_up import make_plan

pytestmark = pytest.mark.usefixtures("steady_machine")

UNCHECKED = "no body could be checked under load"
MOODY = Path(__file__).with_name("moody.py").read_text()
EXPECT = """expect = '{"price": "5 €"}'\n"""
EXPERIMENT = Experiment(
    name="light",
    load={"connections": 4, "threads": 1},
    steps=[{"name": "unused", "tunings": {"gro": "off"}}],
)


@pytest.fixture
def plan_of(project):
    def write(mood, keys="", files=None, before=""):
        run = f"run = '{before} python3 moody.py {{port}} {mood}'"
        table = f"[servers.mine]\nsource = 'src'\n{run}\n{keys}"
        project({"lab.toml": table, "src/moody.py": MOODY, **(files or {})})
        return make_plan(EXPERIMENT.for_server("mine"), steps=())

    return write


@pytest.fixture
def trial_of(hosts, plan_of):
    def measure(*how, **more):
        plan = plan_of(*how, **more)
        install(hosts, plan)
        return line_of(hosts, plan, plan.variants[0], 0.3)

    return measure


def server_log(lab):
    return lab.server.get(f"{lab.home}/state/server.log").decode()


@pytest.mark.parametrize(
    ("mood", "keys", "reason"),
    [
        ("redirects", "", "accept_status does not allow, such as 302 'log in again'"),
        ("apologises", EXPECT, """not the expected one, such as 200 '{"error":"overloaded"}'"""),
        ("trips", "", """unlike those before the load, such as 200 '{"error":"overloaded"}'"""),
        ("breaks", "", "read errors"),
    ],
)
def test_a_reply_that_is_wrong_only_under_load_makes_the_trial_invalid(
    trial_of, mood, keys, reason
):
    trial = trial_of(mood, keys)
    assert not trial["valid"]
    assert any(each.endswith(reason) for each in trial["reasons"]), trial["reasons"]


@pytest.mark.parametrize(
    ("mood", "keys"),
    [
        ("redirects", "accept_status = 302"),
        ("apologises", "accept_any_body = true"),
        ("gzip", EXPECT),
        ("clock", ""),
    ],
)
def test_an_allowed_status_a_compressed_body_and_one_that_varies_are_valid(trial_of, mood, keys):
    trial = trial_of(mood, keys)
    assert (trial["reasons"], UNCHECKED in trial["warnings"]) == ([], False)
    assert list(trial["statuses"]) == ["302" if mood == "redirects" else "200"]


def test_a_request_on_a_connection_that_the_server_had_closed_is_sent_again(trial_of):
    trial = trial_of("hangs_up", EXPECT)
    assert (trial["reasons"], trial["retries"] > 0) == ([], True)
    assert any("were sent again" in each for each in trial["warnings"])


def test_a_script_finds_its_data_and_modules_even_if_git_ignores_them(lab, trial_of):
    files = {
        ".gitignore": "paths.txt",
        "load/paths.txt": "/from-the-file",
        "load/lib/first.lua": "return function(name) return io.lines(name)() end",
        "load/main.lua": "wrk.path = require('lib.first')('paths.txt')",
    }
    trial = trial_of("honest", EXPECT + "script = 'load/main.lua'", files)
    assert (trial["valid"], UNCHECKED in trial["warnings"]) == (True, True)
    assert "asked for /from-the-file" in server_log(lab)


def test_a_script_that_opens_a_file_outside_its_folder_is_refused(plan_of):
    files = {"paths.txt": "/a", "load/main.lua": "local file = io.open('paths.txt')"}
    with pytest.raises(BadInput, match=r"opens 'paths\.txt', which it would not find"):
        plan_of("honest", "script = 'load/main.lua'", files)


def test_a_script_that_exits_has_its_words_shown_and_not_stored(trial_of, capsys):
    files = {"load.lua": "print('no token in', 'tokens.txt') os.exit(0)"}
    trial = trial_of("honest", "script = 'load.lua'", files)
    assert trial["reasons"] == ["client: twrk or the script exited early, with status 0"]
    assert "| no token in\ttokens.txt" in capsys.readouterr().out
    assert "no token" not in str(trial)


def test_a_pipelining_script_draws_no_warning_about_its_latency(trial_of):
    script = "function init() all = wrk.format():rep(8) end function request() return all end"
    trial = trial_of("honest", "script = 'load.lua'", {"load.lua": script})
    assert trial["valid"]
    assert not [each for each in trial["warnings"] if "in flight" in each]


def test_each_start_meets_the_files_as_they_were_built(lab, trial_of):
    look = "echo was $(cat data/seed) $(ls data) $(ls $TMPDIR);"
    spoil = "echo more >>data/seed; touch data/orders.db $TMPDIR/cache; rm data/built;"
    spoil += "mkdir -p .cache; echo . >>.cache/starts; echo starts $(cat .cache/starts);"
    keys, files = "build = 'touch data/built'", {"src/data/seed": "seed"}
    assert trial_of("honest", keys, files, before=look + spoil)["valid"]
    assert server_log(lab).splitlines()[:2] == ["was seed built seed", "starts . ."]


def test_no_secret_reaches_the_process_list_the_server_or_the_record(
    lab, trial_of, monkeypatch, capsys
):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "the operator's")
    keys = """
        build = "NPM_TOKEN=hush-hush-1 sleep 0.3; test -z $AWS_SECRET_ACCESS_KEY"
        path = "/?key=hush-hush-3"
        headers = ["Authorization: Bearer hush-hush-4"]
    """
    seen, ended = set(), threading.Event()

    def watch():
        while not ended.wait(0.05):
            for each in Path("/proc").glob("[0-9]*/cmdline"):
                try:
                    seen.add(each.read_bytes())
                except OSError:
                    continue

    with ThreadPoolExecutor() as pool:
        pool.submit(watch)
        try:
            trial = trial_of("tells", keys, before="API_TOKEN=hush-hush-2")
        finally:
            ended.set()

    assert any(b"moody.py" in each for each in seen)
    assert any(b"twrk\0" in each for each in seen)
    assert not [each for each in seen if b"hush-hush" in each]
    assert trial["reasons"][0].endswith("401 '*** *** is wrong for ***'")
    assert "began 'Bearer hush-hush-4 is wrong" in capsys.readouterr().out
    (names,) = (line.split()[1:] for line in server_log(lab).splitlines() if "environ" in line)
    assert {"API_TOKEN", "HOME", "LANG", "PATH", "PORT", "TMPDIR"} <= set(names)
    assert not {"AWS_SECRET_ACCESS_KEY", "PYTEST_VERSION", "XDG_CACHE_HOME"} & set(names)
