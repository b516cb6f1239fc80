"""A bridge for the guests, in a namespace that has no other link."""

import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from benchlab.labs.namespace import Namespace
from benchlab.labs.vm.addresses import CLOUD_ADDRESS, CLOUD_PORT, PREFIX_LENGTH

BRIDGE = "bridge0"
SEND_SOCKET = """
import socket
made = socket.socket()
socket.send_fds(socket.socket(fileno=0), [b"socket"], [made.fileno()])
"""


def make_bridge(namespace: Namespace) -> None:
    # With its own MAC address, or it would take a tap's and change it as taps come and go.
    namespace.run(f"""
        ip link add {BRIDGE} address 02:00:00:00:00:01 type bridge
        ip address add {CLOUD_ADDRESS}/{PREFIX_LENGTH} dev {BRIDGE}
        ip link set {BRIDGE} up
    """)


@contextmanager
def tap(namespace: Namespace, name: str, *, multi_queue: bool) -> Iterator[None]:
    namespace.run(f"""
        ip tuntap add {name} mode tap {"multi_queue" if multi_queue else ""}
        ip link set {name} master {BRIDGE} up
    """)
    try:
        yield
    finally:
        namespace.run(f"ip link delete {name}")


def cloud_listener(namespace: Namespace) -> socket.socket:
    """A socket stays in the namespace that it was made in, whichever process then holds it."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        sender = namespace.enter([sys.executable, "-I", "-c", SEND_SOCKET], network_only=True)
        subprocess.run(sender, stdin=theirs.fileno(), check=True)
        _, descriptors, _, _ = socket.recv_fds(ours, 16, 1)
    listener = socket.socket(fileno=descriptors[0])
    listener.bind((CLOUD_ADDRESS, CLOUD_PORT))
    listener.listen()
    return listener
