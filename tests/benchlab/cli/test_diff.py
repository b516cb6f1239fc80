"""benchlab diff, as a user starts it."""

import json
import os
import shutil
import signal
import subprocess
import uuid
from pathlib import Path

import pytest

from benchlab.paths import PROJECT
from benchlab.store.folder import RunFolder
from tests.benchlab.cli.processes import as_an_ordinary_user, marked_processes, wait_for
from tests.benchlab.servers.repositories import commit, git, snapshot

pytestmark = pytest.mark.usefixtures("steady_machine")
pytest_plugins = ["tests.fake_aws.fixtures", "tests.benchlab.runner.rented"]

COMMAND = [PROJECT / "scripts/benchlab", "diff"]
TABLE = """
[servers.api]
source = "."
build = "gcc -O1 -fno-omit-frame-pointer -o api api.c"
run = "exec ./api {port}"
"""
SOURCE = Path(__file__).with_name("api.c").read_text()
SLOWER = SOURCE.replace("ROUNDS = 5000", "ROUNDS = 50000")
BRIEF = ["--duration=200ms", "--rounds=5"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (folder := tmp_path / "my api").mkdir()
    (folder / "lab.toml").write_text(TABLE)
    (folder / "api.c").write_text(SOURCE)
    commit(folder)
    return folder


def diff(folder, *words):
    return subprocess.run([*COMMAND, *words], cwd=folder, capture_output=True, text=True)


def test_a_slower_working_tree_is_a_regression_that_names_its_function(folder):
    (folder / "api.c").write_text(SLOWER)
    before = snapshot(folder)

    done = diff(folder, "main", *BRIEF, "--markdown")

    assert done.returncode == 3, done.stdout + done.stderr
    assert "Regression: the rate fell by" in done.stdout
    (run,) = (folder / "runs").glob("*/summary.json")
    data = json.loads(run.read_text())
    assert data["base"]["commit"] == data["head"]["commit"] == git(folder, "rev-parse", "main")
    assert (data["functions"][0]["name"], data["method"]) == ("sign_reply", "slices")
    assert data["metrics"]["cpu"]["gain"] < 0 < data["p99_rate"]
    assert "sign_reply" in run.with_name("report.html").read_text()
    assert (snapshot(folder), git(folder, "status", "--short")) == (before, "M api.c")


def test_on_aws_a_head_that_fails_under_load_is_an_error_and_a_sound_one_passes(
    rented, benchlab, folder
):
    os.chdir(folder)
    (folder / "api.c").write_text(SLOWER)
    rented.rates["api"] = 10_000
    done = benchlab("diff", "main", "--on=aws", "--json")
    assert (done.status, done.data["verdict"], rented.built) == (0, "pass", ["api"]), done.err

    def fail(request):
        return {"error": "it exited"} if request.configuration.name.startswith("head") else {}

    rented.server.trouble = fail
    done = benchlab("diff", "main", "--on=aws")
    assert (done.status, "The head fails under load" in done.error) == (1, True)


def test_a_build_that_fails_has_its_own_status_and_the_compilers_words(folder):
    (folder / "api.c").write_text(f"{SOURCE}#error half done\n")
    done = diff(folder, "main")
    assert (done.returncode, done.stdout) == (7, "")
    assert "half done" in done.stderr
    assert "working tree" in done.stderr


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["mian"], 5, "has no revision 'mian'"),
        (["main", "mine"], 5, "has no revision 'mine'"),
        ([], 2, "BASE is missing"),
        (["main", "--server=tserve"], 2, "no source of yours"),
        (["main", "--margin=rate=2"], 2, "is not a margin"),
        (["main", "--margin=rate=0%"], 2, "more than 0%"),
        (["main", "--margin=rate=off,cpu=off"], 2, "anything would pass"),
        (["main", "--rate=fast"], 2, "is not a rate"),
        (["main", "--time=25h"], 2, "out of range"),
    ],
)
def test_bad_input_is_refused_before_a_lab_opens(benchlab, folder, words, status, said):
    os.chdir(folder)
    done = benchlab("diff", *words)
    assert (done.status, said in done.err, "Lab:" in done.err) == (status, True, False), done.err


def test_a_folder_that_is_no_repository_has_its_own_status(benchlab, folder):
    shutil.rmtree(folder / ".git")
    os.chdir(folder)
    done = benchlab("diff", "main")
    assert (done.status, "is not in a git repository" in done.err) == (6, True)


@pytest.mark.full
def test_a_kill_during_a_round_leaves_no_process_and_loses_only_that_round(folder):
    name, trials = f"api{uuid.uuid4().hex[:12]}", folder.parent / "run/trials.jsonl"
    (folder / "lab.toml").write_text(
        TABLE.replace(" api ", f" {name} ").replace("/api", f"/{name}")
    )
    words = ["main", "--rounds=3", "--duration=1s", f"--out={trials.parent}"]

    def states():
        found = subprocess.run(["ps", "-C", name, "-o", "state="], capture_output=True, text=True)
        return found.stdout.split()

    environment = os.environ | {"MARK": name}
    with subprocess.Popen([*COMMAND, *words], cwd=folder, env=environment) as operator:
        try:
            wait_for(lambda: trials.exists() and trials.read_text().count("\n") == 6)
            wait_for(lambda: len(now := states()) == 2 and "T" in now)
        finally:
            operator.send_signal(signal.SIGKILL)
    wait_for(lambda: not states() and not marked_processes(name), 10)
    kept = trials.read_text()
    assert [each.round for each in RunFolder(trials.parent).read().trials] == [1, 1, 2, 2, 2, 2]

    done = diff(folder, *words, f"--resume={trials.parent}", "--json")

    assert (done.returncode, json.loads(done.stdout)["rounds"]) == (4, 3), done.stderr
    assert (trials.read_text().startswith(kept), trials.read_text().count("\n")) == (True, 10)


@pytest.mark.full
def test_without_root_it_finds_a_regression_and_keeps_the_bases_build(folder):
    script = f"""
        sed -i 's/ROUNDS = 5000/&0/' api.c
        $BENCHLAB diff main {" ".join(BRIEF)} || echo "first $?"
        sed -i 's/ROUNDS = 5000/&0/' api.c; echo again >&2
        $BENCHLAB diff main --rounds=1 --duration=200ms || echo "second $?"
    """
    done = as_an_ordinary_user(script, folder)
    assert ("first 3" in done.stdout, "second 4" in done.stdout) == (True, True), done.stderr
    builds = [each.count("Building api") for each in done.stderr.split("again\n")]
    assert builds == [2, 1], done.stderr
