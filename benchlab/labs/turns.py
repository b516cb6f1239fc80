"""Lets one run at a time measure on this machine, since two would slow each other."""

import errno
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager

from benchlab.seam import Progress


@contextmanager
def taking_turns(progress: Progress) -> Iterator[None]:
    with socket.socket(socket.AF_UNIX) as turn:
        if not _take(turn):
            progress("Another benchlab run is measuring on this machine. Waiting for it to end.")
            while not _take(turn):
                time.sleep(0.2)
        yield


def _take(turn: socket.socket) -> bool:
    try:
        # An abstract socket is one name for all users, and the kernel frees it even after kill -9.
        turn.bind(f"\0benchlab-{os.environ.get('BENCHLAB_QUEUE', 'local-lab')}")
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        return False
    return True
