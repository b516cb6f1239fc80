"""Runs techo, and a scripted echo server that shares no code with it."""

import heapq
import json
import re
import select
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

from tests.userdata.native.programs import WAIT_SECONDS

CALLS = ["single", "batched", "uring"]
READY = re.compile(r"techo listening on \S+ port=(\d+) workers=\d+ calls=(\w+)\n")


@dataclass
class Techo:
    process: subprocess.Popen
    port: int
    calls: str
    notices: str = ""
    last_counters: dict | None = None

    @property
    def address(self):
        return ("127.0.0.1", self.port)

    @property
    def url(self):
        return f"udp://127.0.0.1:{self.port}"

    def counters(self):
        self.process.send_signal(signal.SIGUSR1)
        return json.loads(next_line(self.process))

    def each(self, kind, counter):
        return [one[counter] for one in self.counters()[kind]]


def next_line(process):
    assert select.select([process.stdout], [], [], WAIT_SECONDS)[0], "techo says nothing"
    return process.stdout.readline() or process.stderr.read()


@contextmanager
def techo(build, *options, prefix=(), quiet=True):
    """A server on a free loopback port, which must end well on SIGTERM."""
    command = map(str, [*prefix, build / "techo", "--bind", "127.0.0.1", "--port", 0, *options])
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(command), **pipes) as process:
        try:
            ready = READY.fullmatch(line := next_line(process))
            assert ready, line
            server = Techo(process, int(ready[1]), ready[2])
            yield server
            process.terminate()
            output, server.notices = process.communicate(timeout=WAIT_SECONDS)
        finally:
            process.kill()
    assert process.returncode == 0, server.notices
    assert not (quiet and server.notices), server.notices
    server.last_counters = json.loads(output)


def datagram_socket(family=socket.AF_INET):
    made = socket.socket(family, socket.SOCK_DGRAM)
    made.settimeout(WAIT_SECONDS)
    return made


def ask(address, request=b"ping"):
    """From a new source port. Only a reply from the address that was asked gets through."""
    with datagram_socket(socket.AF_INET6 if ":" in address[0] else socket.AF_INET) as client:
        client.connect(address)
        client.send(request)
        return client.recv(1 << 16)


def echo(_index, request):
    return [(0, request)]


class Mock:
    """`behave(index, request)` gives the replies to each request, as (delay, bytes)."""

    def __init__(self, behave=echo):
        self.behave = behave
        self.requests, self.ports = [], []
        self.socket = datagram_socket()
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        self.socket.bind(("127.0.0.1", 0))
        self.port = self.socket.getsockname()[1]
        self.url = f"udp://127.0.0.1:{self.port}"
        self.ending = False
        self.thread = threading.Thread(target=self.serve)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.ending = True
        self.thread.join()
        self.socket.close()

    def serve(self):
        pending = []
        while (ready := select.select([self.socket], [], [], 0.002)[0]) or not self.ending:
            if ready:
                request, peer = self.socket.recvfrom(1 << 16)
                for delay, reply in self.behave(len(self.requests), request):
                    heapq.heappush(pending, (time.monotonic() + delay, reply, peer))
                self.requests.append(request)
                self.ports.append(peer[1])
            while pending and pending[0][0] <= time.monotonic():
                self.socket.sendto(*heapq.heappop(pending)[1:])
