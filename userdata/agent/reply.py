"""Checks that a server gives the reply that its recipe promises."""

from __future__ import annotations

import http.client
import re
import string
import time
import zlib
from collections.abc import Callable
from typing import TypeVar

from agent import private
from agent.errors import AgentError, WrongReply
from agent.messages import Recipe

PORT = 8080
BLOCKED = "check that the server is up and that no security group or firewall blocks it"
COMPRESSIONS = ("gzip", "x-gzip", "deflate")
GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
BODY_START = 256
SHORTEST_ID, LONGEST_SHAPE = 16, 4096
Reply = TypeVar("Reply")


def persist(
    ask: Callable[[], Reply],
    whom: str,
    timeout: float,
    check_alive: Callable[[], None],
    remedy: str,
) -> Reply:
    """Asks until there is a reply of any kind."""
    deadline = time.monotonic() + timeout
    pause = 0.02
    while True:
        try:
            return ask()
        except (OSError, http.client.HTTPException) as error:
            check_alive()
            if time.monotonic() > deadline:
                raise AgentError(
                    f"no reply from {whom} within {timeout:.0f} s ({_cause(error)}); {remedy}"
                ) from None
            time.sleep(pause)
            pause = min(pause * 1.5, 2)


def _cause(error: Exception) -> str:
    """An error of HTTP can quote what the server sent, so only its kind is given."""
    return str(error) if isinstance(error, OSError) else f"it is not HTTP: {type(error).__name__}"


def await_reply(
    address: str,
    recipe: Recipe,
    timeout: float,
    check_alive: Callable[[], None] = lambda: None,
    reply_timeout: float = 10,
    remedy: str = BLOCKED,
    port: int = PORT,
) -> bytes | None:
    """Waits for the port to open. A wrong reply fails at once.

    Returns the body, unless it is compressed in a way that cannot be undone here.
    """
    response, raw = persist(
        lambda: _ask(address, port, recipe, reply_timeout),
        f"{address} port {port}",
        timeout,
        check_alive,
        remedy,
    )
    status, expected = response.status, recipe["expect"]
    encoding = response.getheader("Content-Encoding", "identity").strip().lower()
    body = _inflated(raw, encoding)
    text = _text(body or b"", response.headers.get_content_charset("utf-8"))
    start = text.strip()[:BODY_START]
    seen = f"wrong reply: {status} {private.quote(start, recipe)!r}"
    if status // 100 != 2 and status not in recipe["accept_status"]:
        raise WrongReply(f"{seen}, whose status is not 2xx and not in accept_status", start)
    if expected is not None and body is None:
        raise AgentError(
            f"the reply's Content-Encoding is {encoding[:20]}, and it could not be decoded to "
            "compare it with expect; offer only gzip in the Accept-Encoding header"
        )
    # Many servers end a body with a line break, which is hard to see and to type.
    if expected is not None and text.strip(string.whitespace) != expected:
        raise WrongReply(f"{seen}, which is not the body in expect", start)
    return body


def shape(body: bytes) -> bytes:
    """Return the body with "0" for each time, count or id, as twrk's --expect-like sees it."""

    def reduced(word: re.Match[bytes]) -> bytes:
        return b"0" if len(word[0]) >= SHORTEST_ID or re.search(rb"\d", word[0]) else word[0]

    return re.sub(rb"[\w+./=-]+", reduced, body.strip())[:LONGEST_SHAPE]


def _inflated(body: bytes, encoding: str) -> bytes | None:
    if encoding == "identity" or not body:
        return body
    try:
        return zlib.decompress(body, GZIP_OR_ZLIB) if encoding in COMPRESSIONS else None
    except zlib.error:
        return None


def _text(body: bytes, charset: str) -> str:
    try:
        return body.decode(charset, errors="replace")
    except LookupError:
        return body.decode(errors="replace")


def _ask(
    address: str, port: int, recipe: Recipe, timeout: float
) -> tuple[http.client.HTTPResponse, bytes]:
    """Send the request that twrk would send without a script."""
    body = None if recipe["body"] is None else recipe["body"].encode()
    method = recipe["method"] or ("GET" if body is None else "POST")
    pairs = (header.split(":", 1) for header in recipe["headers"])
    connection = http.client.HTTPConnection(address, port, timeout=timeout)
    try:
        headers = {name: value.encode().strip() for name, value in pairs}
        connection.request(method, recipe["path"], body, headers)
        response = connection.getresponse()
        return response, response.read()
    finally:
        connection.close()
