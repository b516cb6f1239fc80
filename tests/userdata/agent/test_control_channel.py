import socket
import struct
import time

from agent import control_channel

SEGMENTS_IN = struct.Struct("140xI")
"""Where struct tcp_info has tcpi_segs_in."""


def segments_received(connection):
    info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, SEGMENTS_IN.size)
    return SEGMENTS_IN.unpack(info)[0]


def test_a_connection_on_which_nothing_is_said_still_carries_packets(monkeypatch):
    assert control_channel.KEEPALIVE_SECONDS < 350 / 3, (
        "two probes may be lost before EC2 forgets the flow"
    )
    monkeypatch.setattr(control_channel, "KEEPALIVE_SECONDS", 1)
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as near,
        listener.accept()[0] as far,
    ):
        control_channel.ControlChannel(near, "the server")
        before, deadline = segments_received(far), time.monotonic() + 20
        while segments_received(far) == before:
            assert time.monotonic() < deadline
            time.sleep(0.1)
