"""The line between the two agents of one trial, so that each needs only one call.

It is opened on the test port before the server starts, so no second port has to be admitted.
"""

from __future__ import annotations

import contextlib
import socket
import time

from agent.errors import AgentError
from agent.reply import PORT

GREETING_SECONDS = 5


class Line:
    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._connection = connection
        self._reader = connection.makefile("rb")

    def say(self, word: str) -> None:
        # The blank line makes an HTTP server that still holds the port hang up at once.
        self._connection.sendall(f"{word}\r\n\r\n".encode())

    def expect(self, word: str, patience: float) -> None:
        self._connection.settimeout(patience)
        try:
            heard = self._reader.readline(200).strip()
            self._reader.readline(2)
        except OSError as error:
            raise AgentError(f"the other host fell silent before '{word}' ({error})") from None
        if heard != word.encode():
            raise PeerLeft(f"the other host left the trial before '{word}'")

    def close(self) -> None:
        self._reader.close()
        self._connection.close()


class PeerLeft(AgentError):
    """The cause is in the other host's result."""


def await_client(token: str, patience: float) -> Line:
    deadline = time.monotonic() + patience
    try:
        listener = socket.create_server(("", PORT))
    except OSError as error:
        raise AgentError(f"cannot listen on port {PORT} ({error}); stop what holds it") from None
    with listener:
        while (left := deadline - time.monotonic()) > 0:
            listener.settimeout(left)
            with contextlib.suppress(OSError):
                line = Line(listener.accept()[0])
                if _greet(line, hear=f"client {token}", say=f"server {token}"):
                    return line
    raise AgentError(
        f"the client did not reach port {PORT} within {patience:.0f} s; "
        "check that no security group or firewall blocks it"
    )


def find_server(address: str, token: str, patience: float) -> Line:
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            line = Line(socket.create_connection((address, PORT), GREETING_SECONDS))
            if _greet(line, hear=f"server {token}", say=f"client {token}"):
                return line
        time.sleep(0.1)
    raise PeerLeft(f"the server's agent did not answer at {address} port {PORT}")


def _greet(line: Line, hear: str, say: str) -> bool:
    try:
        line.say(say)
        line.expect(hear, GREETING_SECONDS)
    except (AgentError, OSError):
        line.close()
        return False
    return True
