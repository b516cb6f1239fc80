"""A raw HTTP client, for sending what no ordinary client would."""

import select
import socket
import time
from dataclasses import dataclass

from tests.userdata.native.programs import WAIT_SECONDS

JSON_BODY = b'{"message":"Hello, World!"}'
PLAIN_BODY = b"Hello, World!"


def request(path="/json", *headers, method="GET", body=""):
    return "\r\n".join([f"{method} {path} HTTP/1.1", "Host: test", *headers, "", body]).encode()


PAIR = request("/json") + request("/plaintext")


@dataclass
class Response:
    status: int
    headers: dict[str, str]
    body: bytes


class Wire:
    def __init__(self, port, host="127.0.0.1"):
        self.socket = socket.create_connection((host, port), timeout=WAIT_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.reader.close()
        self.socket.close()

    def send(self, *pieces):
        """Pauses between the pieces, so that they arrive apart."""
        for index, piece in enumerate(pieces):
            if index:
                time.sleep(0.0005)
            self.socket.sendall(piece)

    def response(self, has_body=True):
        version, status, _ = self.reader.readline().split(b" ", 2)
        assert version == b"HTTP/1.1"
        lines = iter(self.reader.readline, b"\r\n")
        headers = dict(line.decode().removesuffix("\r\n").split(": ", 1) for line in lines)
        body = self.reader.read(int(headers["Content-Length"])) if has_body else b""
        return Response(int(status), headers, body)

    def ask(self, *pieces):
        self.send(*pieces)
        return self.response()

    def has_ended(self):
        return self.reader.read(1) == b""


def fetch(port, path="/json", host="127.0.0.1"):
    with Wire(port, host) as wire:
        return wire.ask(request(path))


def send_until_blocked(wire, limit=200_000_000):
    """Pipelines PAIR without reading, and returns how many bytes were taken."""
    data, sent = PAIR * 1000, 0
    wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65536)
    while select.select([], [wire.socket], [], 0.15)[1]:
        sent += wire.socket.send(data[sent % len(PAIR) :])
        assert sent < limit, "the server kept reading from a client that never reads"
    return sent
