"""A server and a client that stay connected, and run only when it is their turn."""

import os
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bench.link import Link, Traffic, open_link
from bench.process import Process, Program, start
from bench.ratios import Slice
from bench.workload import HEADER_FLAGS, Workload
from benchlab.errors import BenchlabError

TIMEOUT_SECONDS = 20
WARM_UP_ROUND_TRIPS = 8

Client = Callable[[Workload, int], Program]
"""Makes a client for a workload and the size of the server's reply."""


def wait_until(
    condition: Callable[[], bool], what: str, *alive: Process, timeout: float = TIMEOUT_SECONDS
) -> None:
    deadline = time.monotonic() + timeout
    while True:
        for process in alive:
            process.check_alive()
        if condition():
            return
        if time.monotonic() > deadline:
            raise BenchlabError(f"Waited {timeout:g} s for {what}.")
        time.sleep(0.001)


class TurnTaker(ABC):
    """What a pair does whatever its protocol."""

    link: Link
    server: Process
    client: Process

    @abstractmethod
    def traffic(self) -> Traffic: ...

    @abstractmethod
    def answered(self, moved: Traffic) -> float:
        """The requests that this traffic completed. Fails if it cannot be requests and replies."""

    @property
    def name(self) -> str:
        return f"{self.server.program.name} under {self.client.program.name}"

    def wait_until(self, condition: Callable[[], bool], what: str) -> None:
        wait_until(condition, f"{self.name} to {what}", self.server, self.client)

    def resume(self) -> None:
        self.client.child.send_signal(signal.SIGCONT)

    def stop_client(self) -> None:
        self.client.child.send_signal(signal.SIGSTOP)
        self.wait_until(lambda: self.client.is_in_state("T"), "stop")

    def pause(self) -> None:
        """Returns once the server has answered everything, so that no counter still moves."""
        self.stop_client()
        self.wait_until(lambda: self.server.is_in_state("S"), "fall idle")

    def run(self, seconds: float) -> Slice:
        before = self.traffic()
        server_ns, client_ns = self.server.cpu_ns(), self.client.cpu_ns()
        self.resume()
        time.sleep(seconds)
        self.pause()
        moved = self.traffic().since(before)
        answered = self.answered(moved)
        if answered < 1:
            raise BenchlabError(f"{self.name} completed no request in {seconds:g} s.")
        return Slice(
            requests=answered,
            packets=moved.packets,
            server_ns=self.server.cpu_ns() - server_ns,
            client_ns=self.client.cpu_ns() - client_ns,
        )

    def check_placement(self, cpu: int) -> None:
        for process in (self.server, self.client):
            _check_placement(process, cpu)

    def finish(self) -> None:
        """Ends the client, and checks what both have said."""
        self.server.check_alive()
        self.client.check_alive()
        self.server.check_output()
        self.client.interrupt()
        self.client.check_output()


@dataclass(frozen=True)
class Pair(TurnTaker):
    workload: Workload
    link: Link
    server: Process
    client: Process
    reply_size: int

    def replies(self) -> float:
        return self.traffic().payload_to_client / self.reply_size

    def traffic(self) -> Traffic:
        return self.link.traffic()

    def answered(self, moved: Traffic) -> float:
        asked = moved.payload_to_server / len(self.workload.request)
        answered = moved.payload_to_client / self.reply_size
        if abs(asked - answered) > self.workload.in_flight:
            raise BenchlabError(
                f"{self.name} carried the bytes of {asked:.0f} requests and {answered:.0f} replies."
            )
        return answered


@contextmanager
def serving(program: Program, workload: Workload, cpu: int) -> Iterator[tuple[Link, Process, str]]:
    """A server, and its reply, which has been checked."""
    with open_link() as link, start(program, link.server, cpu) as server:
        wait_until(link.is_listening, f"{program.name} to listen", server)
        yield link, server, fetch_reply(link, server, workload)


def fetch_reply(link: Link, server: Process, workload: Workload) -> str:
    # Without a User-Agent the request is the workload's, whose size a floor relies on.
    curl = ["curl", "-qsSi", "--noproxy", "*", "-m", "5", "-A", "", *HEADER_FLAGS, workload.url]
    done = subprocess.run(link.client.enter(curl, network_only=True), capture_output=True)
    server.check_alive()
    reply = (done.stdout + done.stderr).decode("latin-1")
    workload.check_reply(server.program.name, reply)
    return reply


@contextmanager
def open_pair(
    program: Program, make_client: Client, workload: Workload, cpu: int
) -> Iterator[Pair]:
    """Connected, warm and paused. Leaving it checks that nothing went wrong meanwhile."""
    with (
        serving(program, workload, cpu) as (link, server, reply),
        start(make_client(workload, len(reply)), link.client, cpu) as client,
    ):
        pair = Pair(workload, link, server, client, len(reply))
        pair.wait_until(lambda: link.connections_open() == workload.connections, "connect")
        warm = pair.replies() + WARM_UP_ROUND_TRIPS * workload.in_flight
        pair.wait_until(lambda: pair.replies() >= warm, "warm up")
        pair.pause()
        connections = link.connections_ever()
        pair.check_placement(cpu)

        yield pair

        server.check_alive()
        client.check_alive()
        if (link.connections_ever(), link.connections_open()) != (
            connections,
            workload.connections,
        ):
            raise BenchlabError(f"{pair.name} did not keep its connections.")
        pair.finish()


def _check_placement(process: Process, cpu: int) -> None:
    for thread in process.threads():
        if (os.sched_getaffinity(thread), os.sched_getscheduler(thread)) != ({cpu}, os.SCHED_BATCH):
            raise BenchlabError(f"{process.program.name} left CPU {cpu} or SCHED_BATCH.")
