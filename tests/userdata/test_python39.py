import subprocess
import sys
from pathlib import Path

import pytest

from benchlab.experiments import load_experiment
from benchlab.labs import local
from benchlab.model.run import Invocation
from benchlab.runner.launch import measure
from benchlab.store.folder import RunFolder
from tests.benchlab.by_hand import lines_of
from tests.benchlab.made_up import make_plan
from tests.tools import python39

pytestmark = pytest.mark.usefixtures("steady_machine")


def test_the_agents_own_tests_pass():
    tests = Path(__file__).parent / "agent"
    command = [python39(), "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", tests]

    done = subprocess.run(command, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout


@pytest.mark.full
def test_the_agent_plays_real_trials(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(python39()))
    plan, folder = (
        make_plan(load_experiment("http"), "2021", rounds=1, duration=0.2, steps=["netfilter"]),
        RunFolder(tmp_path),
    )

    with local.open_lab(print) as lab:
        assert lab.server.run(["python3", "-V"], timeout=10).stdout.startswith("Python 3.9.")
        measure(lab, plan, folder, Invocation(), print)

    run = folder.read()
    assert sum(trial["valid"] for trial in lines_of(run)) == 3
    assert run.profiles.keys() == {"baseline", "netfilter"}
