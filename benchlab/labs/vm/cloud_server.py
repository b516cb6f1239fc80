"""Serves the stand-in cloud over HTTP, from a thread of the operator's process."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchlab.labs.vm.cloud import Cloud, Reply


class _Server(ThreadingHTTPServer):
    def __init__(self, cloud: Cloud, listener: socket.socket) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.cloud = cloud


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"

    def handle(self) -> None:
        # A guest that reboots drops its connections, which is not worth a traceback.
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        self._send(self.server.cloud.get(self.path, self.headers, self.client_address[0]))

    def do_PUT(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self._send(self.server.cloud.put(self.path, self.headers, body))

    def _send(self, reply: Reply) -> None:
        status, content = reply
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: object) -> None:
        """The terminal belongs to the run's progress."""


@contextmanager
def serving(cloud: Cloud, listener: socket.socket) -> Iterator[None]:
    with _Server(cloud, listener) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
