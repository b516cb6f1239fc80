"""`benchlab run --on aws` from end to end, with two network namespaces as the instances."""

import ctypes
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchlab.labs.local import SERVER_ADDRESS, linked_namespaces
from benchlab.labs.seam import Lab
from tests.emulator.offline import CLONE_NEWNET
from tests.fake_aws.server import serve

pytest_plugins = ["tests.fake_aws.fixtures"]

ROOT = Path(__file__).parents[3]


@pytest.fixture
def clock():
    return SimpleNamespace(now=time.monotonic)


@pytest.fixture
def instances(account):
    """Their homes start empty, so the agent finds no claim on this machine and stays confined."""

    def serve_inside(namespace):
        with Path(f"/proc/{namespace.pid}/ns/net").open() as network:
            assert ctypes.CDLL(None).setns(network.fileno(), CLONE_NEWNET) == 0
        servers.enter_context(serve(account))

    account.cloudformation.outputs["ServerAddress"] = SERVER_ADDRESS
    with linked_namespaces() as namespaces, ExitStack() as servers:
        for instance, namespace in zip((account.server, account.client), namespaces, strict=True):
            namespace.run(f"mount -t tmpfs benchlab {Path(Lab.home).parent}")
            instance.shell = namespace.enter(instance.shell)
            # The thread stays in the namespace that it joins.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(serve_inside, namespace).result()
        yield


def run_on_aws(*options):
    command = [sys.executable, "-m", "benchlab", "run", "--on", "aws", *options]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)


def test_a_run_measures_through_ssm(account, instances, tmp_path):
    done = run_on_aws("--rounds", "1", "--duration", "1s", "--out", tmp_path / "run")
    assert done.returncode == 0, done.stderr

    run = json.loads((tmp_path / "run/run.json").read_text())
    assert run["lab"]["description"] == "stack benchlab in us-east-2"
    trials = list(map(json.loads, (tmp_path / "run/trials.jsonl").read_text().splitlines()))
    assert len(trials) == len(run["configurations"]) > 0
    for trial in trials:
        assert trial["valid"], trial["reasons"]
        assert trial["requests_per_second"] > 0

    for instance in (account.server, account.client):
        assert {command.status for command in instance.commands} == {"Success"}
    assert account.calls.count("s3:GetObject") == 2, "only the bundle needs the bucket"
    assert account.s3.objects == {}


def test_a_refusal_reaches_the_user_without_a_traceback(account, tmp_path):
    done = run_on_aws("--region", "eu-west-1", "--out", tmp_path / "run")
    assert (done.returncode, done.stdout) == (1, "")
    assert "no stack named benchlab in eu-west-1" in done.stderr.splitlines()[-2]
    assert "Traceback" not in done.stderr
