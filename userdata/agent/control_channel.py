"""The control channel of a trial: one connection between the server's agent and each client's."""

from __future__ import annotations

import select
import socket
import time
from collections.abc import Sequence

from agent.errors import AgentError

# The blank line makes an HTTP server that still holds the port hang up at once.
END = b"\r\n\r\n"
BEFORE_DETAIL = "\t"
LONGEST_WORD = 400
LAST_WORD = "done"
# Nothing is said during the load, and EC2's newest hosts forget a flow after 350 idle seconds.
KEEPALIVE_SECONDS = 60
# The most that Linux takes: a link under load drops probes, and that must not end the trial.
KEEPALIVE_PROBES = 127


class PeerLeft(AgentError):
    """The cause is in another host's result."""


class ControlChannel:
    def __init__(self, connection: socket.socket, peer: str) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, KEEPALIVE_SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, KEEPALIVE_SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT, KEEPALIVE_PROBES)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        self.peer = peer
        self.heard: dict[str, float] = {}
        """When each word arrived, by this host's monotonic clock."""
        self.details: dict[str, str] = {}
        """What came with each word."""
        self.has_hung_up = False
        self._connection, self._unread = connection, b""

    def fileno(self) -> int:
        return self._connection.fileno()

    def say(self, word: str, detail: str = "") -> None:
        message = f"{word}{BEFORE_DETAIL}{detail}" if detail else word
        try:
            self._connection.sendall(message.encode() + END)
        except OSError:
            raise PeerLeft(f"{self.peer} left the trial before '{word}'") from None

    def receive(self, now: float) -> None:
        """Read what has arrived. Call this only when select has found the channel readable."""
        try:
            more = self._connection.recv(4096)
        except OSError:
            more = b""
        *messages, self._unread = (self._unread + more).split(END)
        for message in messages:
            word, _, detail = message.decode(errors="replace").partition(BEFORE_DETAIL)
            self.heard[word], self.details[word] = now, detail
        self.has_hung_up = not more or len(self._unread) > LONGEST_WORD

    def first_word(self, timeout: float) -> str:
        """Return the peer's first word, or an empty string if none comes in time."""
        deadline = time.monotonic() + timeout
        while not (self.heard or self.has_hung_up) and _listen([self], deadline):
            pass
        return next(iter(self.heard), "")

    def close(self) -> None:
        self._connection.close()


def expect(
    channels: Sequence[ControlChannel],
    word: str,
    timeout: float,
    join_timeout: float = float("inf"),
) -> None:
    """Wait until every peer has sent the word. After the first, the rest have `join_timeout`."""
    deadline = time.monotonic() + timeout
    while True:
        for channel in channels:
            if channel.has_hung_up and not {word, LAST_WORD} <= channel.heard.keys():
                raise PeerLeft(f"{channel.peer} left the trial before '{word}'")
        silent = [channel.peer for channel in channels if word not in channel.heard]
        if not silent:
            return
        times = [
            channel.heard[word] + join_timeout for channel in channels if word in channel.heard
        ]
        if not _listen(channels, min([deadline, *times])):
            raise AgentError(f"{' and '.join(silent)} fell silent before '{word}'")


def await_hang_up(channels: Sequence[ControlChannel], timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while not all(channel.has_hung_up for channel in channels) and _listen(channels, deadline):
        pass


def seconds_late(channels: Sequence[ControlChannel], words: Sequence[str]) -> dict[str, float]:
    """Return how far each peer is behind the first.

    This is the least delay over the words: a late peer delays all of them, a slow packet only one.
    """
    first = {word: min(channel.heard[word] for channel in channels) for word in words}
    return {
        channel.peer: round(min(channel.heard[word] - first[word] for word in words), 4)
        for channel in channels
    }


def _listen(channels: Sequence[ControlChannel], deadline: float) -> bool:
    """Read from the channels, and return whether anything came before the deadline."""
    still_there = [channel for channel in channels if not channel.has_hung_up]
    readable = select.select(still_there, [], [], max(0, deadline - time.monotonic()))[0]
    now = time.monotonic()
    for channel in readable:
        channel.receive(now)
    return bool(readable)
