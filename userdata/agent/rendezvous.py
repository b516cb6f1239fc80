"""Where the agents of one trial meet, so that each needs only one call.

They meet on the test port before the server starts, so no second port has to be admitted.
"""

from __future__ import annotations

import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from agent import store
from agent.control_channel import ControlChannel, PeerLeft
from agent.errors import AgentError
from agent.machine import Machine
from agent.messages import ClientTrialRequest, ServerTrialRequest
from agent.reply import PORT

GREETING_SECONDS = 5
PAUSE_SECONDS = 0.1
CALLED_OFF = "called-off.json"


def call_off(machine: Machine, token: str) -> None:
    """A host that has not met the others can learn only from the operator that one has failed."""
    store.save(machine.state / CALLED_OFF, {"token": token})


@contextmanager
def await_clients(machine: Machine, request: ServerTrialRequest) -> Iterator[list[ControlChannel]]:
    token, names = request["token"], request["clients"]
    greetings = {f"{name} {token}": name for name in names}
    met: dict[str, ControlChannel] = {}
    timeout, since = request["timeout"], ""
    deadline = time.monotonic() + timeout
    with ExitStack() as opened:
        with _listener() as listener:
            while missing := [name for name in names if name not in met]:
                if time.monotonic() > deadline:
                    raise AgentError(
                        f"{' and '.join(missing)} did not reach port {PORT} within {timeout:.0f} s"
                        f"{since}; check that no security group or firewall blocks it"
                    )
                _leave_if_called_off(machine, token)
                with suppress(OSError):
                    channel = ControlChannel(listener.accept()[0], "a stranger")
                    if not (name := greetings.get(_greet(channel, f"server {token}"))):
                        channel.close()
                        continue
                    opened.callback(channel.close)
                    if not met:
                        timeout, since = request["join_timeout"], " of the first"
                        deadline = time.monotonic() + timeout
                    channel.peer, met[name] = name, channel
        yield [met[name] for name in names]


def find_server(machine: Machine, request: ClientTrialRequest) -> ControlChannel:
    address, token = request["meet_at"], request["token"]
    deadline = time.monotonic() + request["timeout"]
    while time.monotonic() < deadline:
        _leave_if_called_off(machine, token)
        with suppress(OSError):
            channel = ControlChannel(
                socket.create_connection((address, PORT), GREETING_SECONDS), "the server"
            )
            if _greet(channel, f"{request['host']} {token}") == f"server {token}":
                return channel
            channel.close()
        time.sleep(PAUSE_SECONDS)
    raise PeerLeft(f"the server's agent did not answer at {address} port {PORT}")


def _listener() -> socket.socket:
    try:
        listener = socket.create_server(("", PORT))
    except OSError as error:
        raise AgentError(f"cannot listen on port {PORT} ({error}); stop what holds it") from None
    listener.settimeout(PAUSE_SECONDS)
    return listener


def _leave_if_called_off(machine: Machine, token: str) -> None:
    if store.load(machine.state / CALLED_OFF).get("token") == token:
        raise PeerLeft("another host failed before they met")


def _greet(channel: ControlChannel, greeting: str) -> str:
    """Return the other side's greeting, or an empty string."""
    try:
        channel.say(greeting)
    except PeerLeft:
        return ""
    return channel.first_word(GREETING_SECONDS)
