"""Checks that a server gives the reply that its recipe promises."""

from __future__ import annotations

import http.client
import time
from collections.abc import Callable, Mapping
from typing import Any

from agent.errors import AgentError

PORT = 8080


def await_reply(
    address: str,
    recipe: Mapping[str, Any],
    patience: float,
    check_alive: Callable[[], None] = lambda: None,
    timeout: float = 10,
) -> None:
    """Waits for the port to open; a wrong reply fails at once."""
    deadline = time.monotonic() + patience
    pause = 0.02
    while True:
        connection = http.client.HTTPConnection(address, PORT, timeout=timeout)
        try:
            connection.request("GET", recipe["path"])
            response = connection.getresponse()
            status, body = response.status, response.read().decode(errors="replace")
            break
        except (OSError, http.client.HTTPException) as error:
            check_alive()
            if time.monotonic() > deadline:
                raise AgentError(
                    f"no reply from {address} port {PORT} within {patience:.0f} s ({error}); "
                    "check that the server is up and that no security group or firewall blocks it"
                ) from None
            time.sleep(pause)
            pause = min(pause * 1.5, 2)
        finally:
            connection.close()
    if (status, body) != (200, recipe["expect"]):
        raise AgentError(f"wrong reply: {status} {body[:100]!r}, not 200 {recipe['expect']!r}")
