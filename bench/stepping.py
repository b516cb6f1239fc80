"""Counts a server's user instructions by single-stepping it through one request a connection."""

import ctypes
import os
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bench.counters import NotMeasurable
from bench.pair import Pair, wait_until
from bench.process import ENDS_WITH_US
from benchlab.errors import BenchlabError

TIMEOUT_SECONDS = 120
PIDFD_GETFD = 438


def stepped_instructions(pair: Pair, stepper: Path) -> float:
    """The requests are all waiting before the first step, so the batches are as full as ever."""
    with _held(stepper, pair.server.threads()) as step_until:
        _stop_timers(pair.server.child.pid)
        before = pair.replies()
        due = pair.link.traffic().payload_to_server
        due += pair.workload.in_flight * len(pair.workload.request)
        pair.resume()
        pair.wait_until(lambda: pair.link.traffic().payload_to_server >= due, "send its requests")
        pair.stop_client()

        def is_done() -> bool:
            answered = round(pair.replies() - before) >= pair.workload.in_flight
            return answered and pair.server.is_in_state("S")

        count = step_until(
            lambda: wait_until(is_done, f"{pair.name} to be stepped", timeout=TIMEOUT_SECONDS)
        )
        return count / pair.workload.in_flight


def _stop_timers(pid: int) -> None:
    """Stepping is so slow that their rounds would be counted far more often than under load."""
    libc, process = ctypes.CDLL(None, use_errno=True), os.pidfd_open(pid)
    try:
        for link in Path(f"/proc/{pid}/fd").iterdir():
            if link.readlink().name == "anon_inode:[timerfd]":
                timer = libc.syscall(PIDFD_GETFD, process, int(link.name), 0)
                if timer < 0:
                    raise NotMeasurable(f"cannot stop its timer: {os.strerror(ctypes.get_errno())}")
                libc.timerfd_settime(timer, 0, bytes(32), None)
                os.close(timer)
    finally:
        os.close(process)


@contextmanager
def _held(stepper: Path, threads: Sequence[int]) -> Iterator[Callable[[Callable[[], None]], int]]:
    with subprocess.Popen(
        [*ENDS_WITH_US, str(stepper), *map(str, threads)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as child:

        def step_until(wait: Callable[[], None]) -> int:
            assert child.stdin
            print(file=child.stdin, flush=True)
            wait()
            child.terminate()
            said, _ = child.communicate()
            if child.returncode:
                raise BenchlabError(f"Single-stepping failed: {said.strip()}")
            return int(said)

        try:
            assert child.stdout
            if (said := child.stdout.readline()) != "held\n":
                raise NotMeasurable(f"no instruction counter, and {said.strip()}")
            # On one core, a step needs no interrupt between cores.
            os.sched_setaffinity(child.pid, os.sched_getaffinity(threads[0]))
            yield step_until
        finally:
            child.kill()
