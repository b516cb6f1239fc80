"""Builds and runs tserve and twrk."""

import json
import platform
import re
import select
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchlab.paths import USERDATA

HERE = Path(__file__).parent
NATIVE = USERDATA / "native"
WAIT_SECONDS = 20
QEMU_ARM64 = ["qemu-aarch64", *["-L", "/usr/aarch64-linux-gnu"] * (platform.machine() != "aarch64")]
NO_ERRORS = {"connect": 0, "read": 0, "write": 0, "timeout": 0, "status": 0}
READY = re.compile(r"tserve listening on \S+ port=(\d+) workers=(\d+) engine=(\w+)\n")

# These numbers are the same on every architecture.
IO_URING_SETUP, IO_URING_ENTER, IO_URING_REGISTER = 425, 426, 427


def run(*command, timeout=WAIT_SECONDS):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=timeout)


def succeed(*command):
    """Runs a command that must end well and without a warning, and returns its output."""
    result = run(*command, timeout=300)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def make(folder, *arguments):
    return succeed("make", "-j2", "-C", NATIVE, f"BUILD={folder}", *arguments)


def compile_c(output, *arguments):
    succeed("gcc", "-D_GNU_SOURCE", f"-I{NATIVE}", "-o", output, *arguments, "-lm")
    return output


def denying(*system_calls):
    """A command prefix under which these calls fail with EPERM, as they do in a container."""
    return [sys.executable, HERE / "deny_calls.py", ",".join(map(str, system_calls))]


def only_line(text):
    lines = text.splitlines()
    assert len(lines) == 1, text
    return lines[0]


def wait_until(condition):
    deadline = time.monotonic() + WAIT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


def status_field(folder, name):
    return re.search(rf"^{name}:\s*(\S+)", (folder / "status").read_text(), re.MULTILINE)[1]


def threads_of(process):
    """Each thread's folder in /proc, oldest first."""
    children = Path(f"/proc/{process.pid}/task").iterdir()
    # Ids can wrap around, so count them from the process's own.
    return sorted(children, key=lambda thread: (int(thread.name) - process.pid) % 2**22)


@dataclass
class Server:
    process: subprocess.Popen
    port: int
    workers: int
    engine: str
    notices: str = ""

    def url(self, path="/json"):
        return f"http://127.0.0.1:{self.port}{path}"

    @property
    def proc(self):
        return Path(f"/proc/{self.process.pid}")

    def descriptor_count(self):
        return len(list((self.proc / "fd").iterdir()))


@contextmanager
def tserve(build, *options, prefix=(), program="tserve", quiet=True, status=0):
    """A server on a free loopback port, which must end with `status` on SIGTERM."""
    command = [*prefix, build / program, "--bind", "127.0.0.1", "--port", 0, *options]
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert select.select([process.stdout], [], [], WAIT_SECONDS)[0], "tserve is not ready"
            line = process.stdout.readline()
            ready = READY.fullmatch(line)
            assert ready, line or process.stderr.read()
            server = Server(process, int(ready[1]), int(ready[2]), ready[3])
            yield server
            process.terminate()
            output, server.notices = process.communicate(timeout=WAIT_SECONDS)
        finally:
            process.kill()
    assert (process.returncode, output) == (status, ""), server.notices
    assert not (quiet and server.notices), server.notices


def exactly(count: int) -> list[object]:
    """Options for an open loop that sends that many requests, however busy the machine is."""
    return ["-d", "50ms", "--rate", 20 * count, "-T", 20]


def timed(report) -> int:
    return sum(count for _, count in report["latency_histogram_us"])


def twrk(build, *options, prefix=()):
    """The JSON report of a short run, on one connection unless the options say otherwise."""
    defaults = ["--json", "-t", 1, "-c", 1, "-d", "200ms"]
    return json.loads(succeed(*prefix, build / "twrk", *defaults, *options))
