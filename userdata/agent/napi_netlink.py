"""The interrupt suspension timeout of an interface's NAPI instances, which only netlink reaches.

It stands alone, since an exported script carries it: napi_netlink.py INTERFACE [NANOSECONDS]
"""

from __future__ import annotations

import os
import socket
import struct
import sys
from collections.abc import Iterator

NETLINK_GENERIC, CONTROL_FAMILY = 16, 16
GET_FAMILY, FAMILY_ID, FAMILY_NAME = 3, 1, 2
NAPI_GET, NAPI_SET, IFINDEX, NAPI_ID, SUSPEND_TIMEOUT = 11, 14, 1, 2, 7
REQUEST, ACK, DUMP, ERROR, DONE = 0x1, 0x4, 0x300, 2, 3


def timeouts(interface: str) -> dict[int, int]:
    """By NAPI id. Empty where there is no NAPI, or the kernel has no such timeout."""
    index = struct.pack("I", socket.if_nametoindex(interface))
    replies = _ask(_family(), NAPI_GET, {IFINDEX: index}, DUMP)
    return {each[NAPI_ID]: each[SUSPEND_TIMEOUT] for each in replies if SUSPEND_TIMEOUT in each}


def set_timeouts(interface: str, nanoseconds: int) -> None:
    for napi in timeouts(interface):
        values = {NAPI_ID: struct.pack("I", napi), SUSPEND_TIMEOUT: struct.pack("Q", nanoseconds)}
        _ask(_family(), NAPI_SET, values, ACK)


def _family() -> int:
    return _ask(CONTROL_FAMILY, GET_FAMILY, {FAMILY_NAME: b"netdev\0"}, ACK)[0][FAMILY_ID]


def _ask(family: int, command: int, values: dict[int, bytes], flags: int) -> list[dict[int, int]]:
    body = struct.pack("BBH", command, 1, 0)
    for kind, value in values.items():
        body += struct.pack("HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)
    replies: list[dict[int, int]] = []
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_GENERIC) as link:
        link.settimeout(10)
        link.send(struct.pack("IHHII", 16 + len(body), family, REQUEST | flags, 1, 0) + body)
        while True:
            for kind, content in _parts(link.recv(65536), "IH10x"):
                if kind in (ERROR, DONE):
                    if code := -struct.unpack_from("i", content)[0]:
                        raise OSError(code, os.strerror(code))
                    return replies
                attributes = _parts(content[4:], "HH")
                replies.append({k: int.from_bytes(v, sys.byteorder) for k, v in attributes})


def _parts(data: bytes, header: str) -> Iterator[tuple[int, bytes]]:
    while data:
        length, kind = struct.unpack_from(header, data)
        yield kind, data[struct.calcsize(header) : length]
        data = data[length + -length % 4 :]


if __name__ == "__main__":
    if len(sys.argv) > 2:
        set_timeouts(sys.argv[1], int(sys.argv[2]))
    else:
        print(max(timeouts(sys.argv[1]).values()))
