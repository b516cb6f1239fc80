"""Ranges of large files, in the clear or over TLS."""

from __future__ import annotations

import hashlib
import http.client
import json
import random
import ssl
from collections.abc import Callable, Mapping
from contextlib import closing

from agent import kernel, reply, supervise
from agent.daemons import Daemon
from agent.errors import AgentError
from agent.files import bandwidth, ktls, meter, page_cache, pattern
from agent.files.pattern import FILE_BYTES, RANGE_BYTES
from agent.files.served_files import ServedFiles, content_of, transport_of
from agent.messages import ClientTrialRequest
from agent.protocols.base import Protocol

CHECK_BYTES = 100_000
SLOWER_THAN_SMALL_REPLIES = 5
"""A reply can wait behind every other connection's, at a disk or a full link."""
HANDSHAKES_SHARE_OF_TIMEOUT = 0.5
MOST_FILES = 100_000


class Files(Protocol):
    _is_server = False
    _files = 0

    def await_reply(
        self,
        address: str,
        timeout: float,
        check_alive: Callable[[], None] = lambda: None,
        reply_timeout: float = 10,
        remedy: str = reply.BLOCKED,
    ) -> None:
        reply.persist(
            lambda: self._check(address, reply_timeout * SLOWER_THAN_SMALL_REPLIES),
            f"{address} port {reply.PORT}",
            timeout,
            check_alive,
            remedy,
        )

    def twrk_arguments(self, address: str, request: ClientTrialRequest) -> list[str]:
        lines = [
            f"{pattern.path_of(content_of(self.options), file)} {at}-{at + RANGE_BYTES - 1}\n"
            for file in range(self._files)
            for at in range(0, FILE_BYTES, RANGE_BYTES)
        ]
        paths = self.machine.state / "paths"
        paths.write_text("".join(lines))
        milliseconds = 1000 * SLOWER_THAN_SMALL_REPLIES * request["reply_timeout"]
        scheme = "http" if transport_of(self.options) == "plain" else "https"
        # Under one client's load, another's handshakes would take so long that it started late.
        must_wait = scheme == "https" and len(request["clients"]) > 1
        wait = [
            "--start-after",
            f"{1000 * HANDSHAKES_SHARE_OF_TIMEOUT * request['reply_timeout']:.0f}ms",
        ]
        return [
            *(wait if must_wait else []),
            *(word for header in self.recipe["headers"] for word in ("-H", header)),
            *("--timeout", f"{milliseconds:.0f}ms", "--paths", str(paths)),
            f"{scheme}://{address}:{reply.PORT}/",
        ]

    def before_load(self, role: str) -> None:
        self._is_server = role == "server"
        if self._is_server:
            first = Daemon(self.machine, "server").pid()
            self._pids = [first, *supervise.descendants(first)] if first else []
            self._sessions_before = ktls.sessions(self.machine)
            self._cache_bytes = page_cache.room(self.machine)
            self._before = meter.sample(self.machine, self._pids)

    def at_start(self) -> None:
        if self._is_server:
            self._start = meter.sample(self.machine, self._pids)

    def at_stop(self) -> None:
        if self._is_server:
            self._stop = meter.sample(self.machine, self._pids)

    def evidence(self) -> dict[str, float]:
        if not self._is_server:
            return {}
        return {
            **meter.rates(self._start, self._stop),
            # These two include the warm-up.
            "disk_bytes": self._stop["disk_bytes"] - self._before["disk_bytes"],
            "ktls_sessions": ktls.sessions(self.machine) - self._sessions_before,
            "content_bytes": ServedFiles(self.machine).content(content_of(self.options)).size,
            "cache_bytes": self._cache_bytes,
            "numa_nodes": len(kernel.numa_nodes(self.machine)),
            "copy_gbps": bandwidth.recorded(self.machine),
        }

    def _check(self, address: str, timeout: float) -> None:
        """Check the first bytes, the last bytes, and a random range of the load's size."""
        content = content_of(self.options)
        with closing(self._connect(address, timeout)) as connection:
            self._files = _count_files(connection, content)
            somewhere = random.randrange(FILE_BYTES - RANGE_BYTES)
            for file, first, size in (
                (0, 0, CHECK_BYTES),
                (self._files - 1, FILE_BYTES - CHECK_BYTES, CHECK_BYTES),
                (random.randrange(self._files), somewhere, RANGE_BYTES),
            ):
                _check_range(connection, content, file, first, first + size - 1)

    def _connect(self, address: str, timeout: float) -> http.client.HTTPConnection:
        if transport_of(self.options) == "plain":
            return http.client.HTTPConnection(address, reply.PORT, timeout=timeout)
        # The certificate is self-signed. What is checked is the content.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return http.client.HTTPSConnection(address, reply.PORT, timeout=timeout, context=context)


def _get(
    connection: http.client.HTTPConnection, path: str, status: int, headers: Mapping[str, str]
) -> bytes:
    connection.request("GET", path, headers=dict(headers))
    response = connection.getresponse()
    if response.status != status:
        raise AgentError(f"wrong reply: {response.status} to {path}, not {status}")
    return response.read()


def _count_files(connection: http.client.HTTPConnection, content: str) -> int:
    path = pattern.path_of(content, pattern.INDEX)
    body = _get(connection, path, 200, {})
    try:
        count = int(json.loads(body)["files"])
    except (ValueError, TypeError, KeyError):
        count = 0
    if not 0 < count <= MOST_FILES:
        raise AgentError(f"wrong reply: {body[:100]!r} to {path}, not that file of $FILES_ROOT")
    return count


def _check_range(
    connection: http.client.HTTPConnection, content: str, file: int, first: int, last: int
) -> None:
    path = pattern.path_of(content, file)
    got = _get(connection, path, 206, {"Range": f"bytes={first}-{last}"})
    wanted = pattern.expected(content, file, first, last)
    found, right = (hashlib.sha256(each).hexdigest() for each in (got, wanted))
    if found != right:
        raise AgentError(
            f"wrong reply: bytes {first}-{last} of {path} have the SHA-256 {found[:12]}, not "
            f"{right[:12]}; to have them made again, delete files/root in the lab's folder"
        )
