"""Datagrams that the server sends back as they came."""

from __future__ import annotations

import os
import socket
from collections.abc import Callable

from agent import reply
from agent.errors import AgentError
from agent.messages import ClientTrialRequest
from agent.nic import Nic
from agent.packet_path import PathMeter
from agent.protocols.base import Protocol

CHECK_BYTES = 100
CHECK_TRIES = 5
LOSS_SHARE_OF_TIMEOUT = 0.15
"""A trial that loses a packet lasts as much longer as twrk waits for it."""


class Udp(Protocol):
    def await_reply(
        self,
        address: str,
        timeout: float,
        check_alive: Callable[[], None] = lambda: None,
        reply_timeout: float = 10,
        remedy: str = reply.BLOCKED,
    ) -> None:
        # A server that is not there yet may be silent, and must not use up the whole timeout.
        seconds = min(reply_timeout, timeout / 4) if timeout else reply_timeout
        sent = os.urandom(CHECK_BYTES)
        got = reply.persist(
            lambda: _echo(address, sent, seconds),
            f"{address} UDP port {reply.PORT}",
            timeout,
            check_alive,
            remedy,
        )
        if got != sent:
            raise AgentError(f"wrong reply: {len(got)} bytes that are not the {len(sent)} sent")

    def twrk_arguments(self, address: str, request: ClientTrialRequest) -> list[str]:
        milliseconds = 1000 * LOSS_SHARE_OF_TIMEOUT * request["reply_timeout"]
        return [
            *("--size", str(request["load"]["datagram_bytes"])),
            *("--timeout", f"{milliseconds:.0f}ms"),
            f"udp://{address}:{reply.PORT}",
        ]

    def before_load(self, role: str) -> None:
        self._meter = PathMeter(self.machine, Nic(self.machine))

    def at_start(self) -> None:
        self._meter.start()

    def at_stop(self) -> None:
        self._meter.stop()

    def evidence(self) -> dict[str, float]:
        return self._meter.drops()

    def spread(self) -> dict[str, dict[str, float]]:
        return self._meter.spread()


def _echo(address: str, datagram: bytes, seconds: float) -> bytes:
    """Use a new port for each try, since a datagram can be lost or reach an unready worker."""
    family, kind, _, _, peer = socket.getaddrinfo(address, reply.PORT, type=socket.SOCK_DGRAM)[0]
    for _ in range(CHECK_TRIES):
        with socket.socket(family, kind) as flow:
            flow.settimeout(seconds / CHECK_TRIES)
            flow.connect(peer)
            flow.send(datagram)
            try:
                return flow.recv(65536)
            except socket.timeout:
                continue
    raise OSError("timed out")
