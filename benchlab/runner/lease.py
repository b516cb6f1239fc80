"""Who is running a run, so that a lab's hosts can refuse a second one."""

import getpass
import platform
import re
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from benchlab.agents import LeaseHolder
from benchlab.errors import BenchlabError
from benchlab.runner import heartbeat


@contextmanager
def holding(run_id: str, seconds: float) -> Iterator[LeaseHolder]:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = "someone"
    try:
        with _alive(run_id):
            yield LeaseHolder(
                run=run_id,
                token=uuid.uuid4().hex,
                operator=f"{user}@{platform.node()}",
                locks=tempfile.gettempdir(),
                seconds=seconds,
                silence_seconds=heartbeat.SILENCE_SECONDS,
            )
    except Timeout:
        message = "This run is already going on.\nWait for it, or end it first."
        raise BenchlabError(message) from None


def is_dead(holder: LeaseHolder, asker: LeaseHolder) -> bool:
    """Known only if it ran here: the system drops a lock with its process, even after kill -9."""
    if (holder.operator, holder.locks) != (asker.operator, asker.locks):
        return False
    if holder.run == asker.run:
        return True
    with suppress(Timeout), _alive(holder.run):
        return True
    return False


def own_boot_id() -> str | None:
    """By this a host can tell that the run is on it. Only Linux has one."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text("ascii").strip()
    return None


@contextmanager
def _alive(run_id: str) -> Iterator[None]:
    path = Path(tempfile.gettempdir(), f"benchlab-run-{re.sub('[^0-9a-f]', '', run_id)}.lock")
    with FileLock(path, blocking=False):
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()
