"""benchlab run, as a user starts it."""

import json
import os
import signal
import subprocess
import uuid

import pytest

from benchlab.paths import PACKAGE
from benchlab.store.folder import RunFolder
from tests.benchlab.cli.processes import as_an_ordinary_user, marked_processes, wait_for

pytestmark = pytest.mark.usefixtures("steady_machine")

COMMAND = [PACKAGE.parent / "scripts/benchlab", "run"]
SHORT = ["--rounds", "1", "--duration", "200ms", "--steps", "mitigations,locality,io-uring"]
HOST_WIDE = """
cat /proc/sys/vm/swappiness /proc/sys/vm/dirty_ratio /proc/sys/net/core/somaxconn \
    /proc/sys/net/core/busy_poll /proc/sys/net/core/default_qdisc \
    /proc/sys/net/ipv4/tcp_congestion_control /proc/irq/*/smp_affinity_list /proc/self/mounts
ls /sys/class/net /dev/shm /opt
"""


def run(folder, *arguments):
    return subprocess.run([*COMMAND, *arguments], cwd=folder, capture_output=True, text=True)


def host_state():
    return subprocess.run(["sh", "-c", HOST_WIDE], capture_output=True, text=True).stdout


def test_measures_both_engines_and_writes_the_runs_folder(tmp_path):
    before = host_state()

    done = run(tmp_path, *SHORT)

    assert done.returncode == 0, done.stderr
    assert done.stderr.splitlines()[0] == "Lab: local"
    (folder,) = (tmp_path / "runs").iterdir()
    description = json.loads((folder / "run.json").read_text())
    assert (description["format"], description["metric"]) == (3, "requests_per_cpu_second")
    assert description["hosts"]["server"]["programs"]["tserve"].startswith("tserve")
    trials = {
        trial["configuration"]: trial
        for trial in map(json.loads, (folder / "trials.jsonl").read_text().splitlines())
    }
    twins = {f"{name}@all-cpus" for name in ("baseline", "locality", "io-uring")}
    assert set(trials) == {"baseline", "control", "locality", "io-uring", *twins}
    assert description["slicing"]
    for name, trial in trials.items():
        assert trial["valid"]
        assert name in twins or f"{trial['requests_per_second']:,.0f}" in next(
            line for line in done.stdout.splitlines() if line.startswith(f"{name}  ")
        )
        for role in ("server", "client"):
            assert trial["cpu_us_per_request"][role] > 0
            assert trial["counters"][role]["packets_sent_per_second"] > 0
    for name, call in (("locality", "epoll_wait"), ("io-uring", "io_uring_enter")):
        assert call in (folder / f"profiles/{name}.folded").read_text()
    steps = json.loads((folder / "summary.json").read_text())["steps"]
    assert [step["verdict"] == "not-applied" for step in steps] == [False, True, False, False]
    assert [step["on_all_cpus"] for step in steps] == [False, False, True, False]
    assert "all of mitigations" in done.stdout.partition("Not applied:")[2]
    page = (folder / "report.html").read_text()
    assert "--steps mitigations,locality,io-uring --rounds 1 --duration 0.2s" in page
    assert host_state() == before


@pytest.mark.full
def test_works_without_root_and_says_what_it_could_not_tune(tmp_path):
    done = as_an_ordinary_user(f"$BENCHLAB run --json {' '.join(SHORT)}", tmp_path)

    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    assert all(row["requests_per_second"] > 0 for row in summary["configurations"])
    assert "needs root" in summary["steps"][2]["unsupported"]["xps"]


@pytest.mark.full
def test_a_killed_run_resumes_to_a_complete_one_unless_its_experiment_changed(tmp_path):
    experiment, trials = tmp_path / "mine.toml", tmp_path / "run/trials.jsonl"
    text = '[[steps]]\nname = "backlog"\ntunings = { sysctl.net.core.somaxconn = 999 }\n'
    experiment.write_text(text)
    first = ["mine.toml", "--rounds", "2", "--duration", "200ms", "--out", "run"]
    with subprocess.Popen([*COMMAND, *first], cwd=tmp_path, start_new_session=True) as operator:
        try:
            wait_for(lambda: trials.exists() and trials.read_text().count("\n") >= 2)
        finally:
            os.killpg(operator.pid, signal.SIGKILL)
    kept = trials.read_text()

    experiment.write_text(text.replace("999", "1000"))
    assert "it has changed" in run(tmp_path, "--resume", "run").stderr
    experiment.write_text(f"# Only a comment is new.\n{text}")
    assert "began with another --rounds" in run(tmp_path, "--resume=run", "--rounds=3").stderr
    assert trials.read_text() == kept
    done = run(tmp_path, *first, "--resume", "run", "--json")

    summary = json.loads(done.stdout)
    assert (done.returncode, summary["complete"]) == (0, True), done.stderr
    assert sum(not trial["retried"] for trial in summary["trials"]) == 2 * 3
    assert trials.read_text().startswith(kept)
    assert "already complete" in run(tmp_path, "--resume", "run").stderr


@pytest.mark.full
def test_a_full_disk_loses_only_the_trial_in_flight(tmp_path):
    script = """
        mkdir disk; mount -t tmpfs -o size=32k none disk
        "$@" --steps none --rounds 50 --duration 200ms --out disk/run; echo "exit $?" >&2
        cp -r disk/run kept
    """
    argv = ["unshare", "--mount", "sh", "-c", script, "sh", *COMMAND]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)

    assert "No space left on device" in done.stderr
    assert "run --resume disk/run" in done.stderr
    assert done.stderr.endswith("exit 1\n")
    assert "Putting the hosts back" in done.stderr
    measured = [line for line in done.stderr.splitlines() if line.startswith("Round")]
    assert len(RunFolder(tmp_path / "kept").read().trials) == len(measured) > 0


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_leaves_nothing_behind_when_ended_under_load(tmp_path, ending):
    before, mark = host_state(), uuid.uuid4().hex
    with subprocess.Popen(
        [*COMMAND, "--duration", "60s", "--out", tmp_path / "run"],
        env={**os.environ, "MARK": mark},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as operator:
        try:
            wait_for(lambda: "twrk" in marked_processes(mark) and (tmp_path / "run").exists())
        finally:
            os.killpg(operator.pid, ending)
        said = operator.communicate(timeout=30)[1]

    wait_for(lambda: not marked_processes(mark), seconds=10)
    assert operator.returncode != 0
    assert "Traceback" not in said
    assert host_state() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["htpp"], "no experiment 'htpp'. Choose from: bypass, frameworks, http"),
        (["mine.toml"], "mine.toml: No such file"),
        (["--steps", "none,noqueue"], "no step 'none'"),
        (["--steps", ","], "--steps is empty"),
        (["--resume", "."], "has no run.json"),
        (["--duration", "5"], "Give a unit"),
        (["--duration", "3h"], "200ms to 1h"),
        (["--rounds", "0"], "--rounds"),
        (["--on", "gcp"], "'local', 'vm', 'ssh', 'aws'"),
        (["--on", "ssh"], "needs server_host"),
        (["--region", "us-east-2"], "Add --on aws"),
        (["-c", "sever_type=c5n.large"], "server_type"),
        (["--out", "."], "is not empty"),
        (["--out", "notes.txt/run"], "Cannot write in"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(tmp_path, arguments, message):
    (tmp_path / "notes.txt").write_text("mine")

    done = run(tmp_path, *arguments)

    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
