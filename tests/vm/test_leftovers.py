"""However the operator ends, the guests and their network end too."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from benchlab.labs.vm.qemu import QEMU
from benchlab.paths import PACKAGE

pytestmark = pytest.mark.vm

OPERATOR = """
from benchlab.labs.vm import open_lab
from benchlab.settings import Settings

with open_lab(Settings(), lambda text: print(text, flush=True)):
    pass
"""


def processes_with(variable):
    """The command line and network namespace of each process that inherited it."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if variable.encode() in (process / "environ").read_bytes().split(b"\0"):
                program = (process / "cmdline").read_text().split("\0")[0]
                found.append((program, (process / "ns/net").readlink()))
    return found


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill-9"])
def test_nothing_outlives_the_operator(tmp_path, ending):
    mark = f"TMPDIR={tmp_path}"
    links = sorted(Path("/sys/class/net").iterdir())

    def guest_networks():
        return [network for program, network in processes_with(mark) if program == QEMU]

    with subprocess.Popen(
        [sys.executable, "-c", OPERATOR],
        cwd=PACKAGE.parent,
        env={**os.environ, "TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        text=True,
        process_group=0,
    ) as operator:
        try:
            assert any(line.startswith("Booting") for line in operator.stdout)
            eventually(lambda: len(guest_networks()) == 2)
            assert Path("/proc/self/ns/net").readlink() not in guest_networks()
        finally:
            os.killpg(operator.pid, ending)

    # With its last process, a namespace and its taps are gone.
    eventually(lambda: processes_with(mark) == [])
    assert sorted(Path("/sys/class/net").iterdir()) == links
    if ending == signal.SIGINT:
        assert list(tmp_path.iterdir()) == []
