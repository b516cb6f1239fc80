"""Helpers for tests that start the real command and watch what it leaves."""

import subprocess
import sys
import sysconfig
import time
from pathlib import Path

from benchlab.paths import PROJECT


def as_an_ordinary_user(script, project):
    """Run a script with no root, in a copy of the project. $BENCHLAB is the command."""
    # That user may be unable to reach the interpreter or the clone where they are.
    outer = f"""
        mount -t tmpfs none /mnt; cd /mnt; mkdir python packages clone home
        mount --bind "$1" python; mount --bind "$2" packages; mount --bind "$3" clone
        cp -r "$4" work; chown -R 65534:65534 work home; cd work
        exec setpriv --reuid=65534 --regid=65534 --clear-groups env -i PATH=/usr/bin:/bin \
            HOME=/mnt/home LD_LIBRARY_PATH=/mnt/python/lib PYTHONPATH=/mnt/clone:/mnt/packages \
            BENCHLAB_TOLERANCES="$BENCHLAB_TOLERANCES" BENCHLAB_QUEUE="$BENCHLAB_QUEUE" \
            BENCHLAB="/mnt/python/bin/python3.{sys.version_info.minor} -m benchlab" sh -ec "$5"
    """
    places = [sys.base_prefix, sysconfig.get_path("purelib"), PROJECT, project]
    command = ["unshare", "--mount", "sh", "-ec", outer, "sh", *places, script]
    return subprocess.run(command, capture_output=True, text=True)


def marked_processes(mark):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if mark.encode() in (process / "environ").read_bytes():
                found.append((process / "comm").read_text().strip())
        except OSError:
            continue
    return found


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
