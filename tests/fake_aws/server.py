"""The HTTP server that boto3 and curl talk to."""

import threading
import traceback
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Fixed, since every test has a network of its own.
PORT = 4599
ENDPOINT = f"http://127.0.0.1:{PORT}"


@contextmanager
def serve(account):
    """Listens on the loopback of the caller's namespace. A call off the model fails the test."""
    faults = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            try:
                answer = account.answer(self.command, self.path, self.headers, body)
            except Exception:
                faults.append(traceback.format_exc())
                answer = 400, b""
            if answer is None:
                self.close_connection = True
                return
            status, content = answer
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else content)

        do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", PORT), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
    assert not faults, faults[0]
