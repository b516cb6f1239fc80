"""A server that shows what slices do to it: python3 sliced.py PORT HABIT"""

import http.server
import os
import sys
import threading
import time
from pathlib import Path

PORT, HABIT = int(sys.argv[1]), sys.argv[2]
with Path("owner").open("x") as lock:  # As a database would.
    lock.write(str(os.getpid()))


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, wbufsize = "HTTP/1.1", -1
    served = 0

    def do_GET(self):
        self.served += 1
        status = getattr(self, HABIT, lambda: None)() or 200
        self.wfile.write(b"HTTP/1.1 %d X\r\nContent-Length: 2\r\n\r\nok" % status)

    def waits(self):
        """One reply in ten is slow, so that the p99 is not the median."""
        time.sleep(0.002 if self.served % 10 else 0.2)

    def is_slow(self):
        time.sleep(0.3)

    def tells_of_backlog(self):
        return 200 + int(Path("/proc/sys/net/core/somaxconn").read_text() == "999\n")

    def dies(self):
        if self.served > 3:
            os._exit(9)


def tick():
    while True:
        sum(range(500_000))
        time.sleep(0.02)


if HABIT == "ticks":
    threading.Thread(target=tick).start()
if HABIT == "has_a_second_port":
    metrics = http.server.HTTPServer(("", 9100), Handler)
http.server.ThreadingHTTPServer.request_queue_size = 512
http.server.ThreadingHTTPServer(("", PORT), Handler).serve_forever()
