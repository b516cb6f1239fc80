"""An HTTP server with a planted fault: odd_server.py PORT fine|slow|errors|stalls|dies"""

import os
import selectors
import socket
import sys
import time

BODY = b'{"message":"Hello, World!"}'
GOOD_REPLIES = 1000


def reply(fault, count):
    is_due = count > GOOD_REPLIES
    if fault == "slow":
        sum(range(10_000))
    elif fault == "stalls" and is_due:
        time.sleep(3600)
    elif fault == "dies" and is_due:
        os._exit(3)
    status = 500 if fault == "errors" and is_due and count % 100 == 0 else 200
    return b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s" % (status, len(BODY), BODY)


def serve(port, fault):
    selector, count = selectors.DefaultSelector(), 0
    listener = socket.create_server(("", port), backlog=1024)
    selector.register(listener, selectors.EVENT_READ)
    while True:
        for key, _ in selector.select():
            if key.fileobj is listener:
                selector.register(listener.accept()[0], selectors.EVENT_READ)
            elif key.fileobj.recv(4096):
                key.fileobj.sendall(reply(fault, count := count + 1))
            else:
                selector.unregister(key.fileobj)
                key.fileobj.close()


if __name__ == "__main__":
    serve(int(sys.argv[1]), sys.argv[2])
