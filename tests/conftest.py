import fcntl
import gc
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from benchlab.paths import USERDATA

ANY_DISTURBANCE = {"most_steal": 1e9, "least_metered": 0, "most_for_others": 1e9}
SLOW = ("tests/emulator/", "tests/benchlab/cli/", "tests/benchlab/labs/")


def pytest_configure():
    """A test runner in the background has Ctrl-C ignored, and would pass that on."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """The slow files first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: not item.nodeid.startswith(SLOW))


def pytest_collection_finish():
    """A full collection of all that is imported would stop a test's server threads for 250 ms."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def shared_builds(tmp_path_factory):
    """A folder for all workers of this test run. build_once/make keeps its builds there too."""
    own = tmp_path_factory.getbasetemp()
    shared = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "builds"
    shared.mkdir(exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEST_BUILDS", str(shared))
        patch.setenv("PATH", str(Path(__file__).with_name("build_once")), prepend=os.pathsep)
        yield shared


@pytest.fixture(scope="session")
def build_natively(shared_builds):
    """Workers take turns, so that all but the first find nothing left to make."""

    def build(name, *arguments):
        folder = shared_builds / name
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            make = ["make", "-s", "-j2", "-C", USERDATA / "native", f"BUILD={folder}"]
            subprocess.run([*make, *arguments], check=True)
        return folder

    return build


@pytest.fixture(scope="session")
def native_build(build_natively):
    return build_natively("native")


@pytest.fixture
def steady_machine():
    """For real trials: whether a hypervisor stalls this machine is not up to the test."""
    with pytest.MonkeyPatch.context() as patch:
        # Nor is what the other tests do meanwhile, and they must not wait for each other.
        patch.setenv("BENCHLAB_TOLERANCES", json.dumps(ANY_DISTURBANCE))
        patch.setenv("BENCHLAB_QUEUE", f"test-{os.getpid()}")
        yield
