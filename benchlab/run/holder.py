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

from benchlab.agents import Json
from benchlab.errors import BenchlabError
from benchlab.run import heartbeat


@contextmanager
def holding(run_id: str, seconds: float) -> Iterator[Json]:
    """`seconds` is how long a host waits for the run's next call before it counts it as dead.

    A borrowed host gets a heartbeat between the calls, and so can give up much sooner.
    """
    try:
        with _alive(run_id):
            times = {"seconds": seconds, "silence_seconds": heartbeat.SILENCE_SECONDS}
            yield {"run": run_id, "token": uuid.uuid4().hex, **times, **_whereabouts()}
    except Timeout:
        raise BenchlabError(
            "This run is already going on.\nWait for it, or end it first."
        ) from None


def is_dead(holder: Json, asker: Json) -> bool:
    """Known only if it ran here: the system drops a lock with its process, even after kill -9."""
    if any(holder.get(key) != value for key, value in _whereabouts().items()):
        return False
    if holder["run"] == asker["run"]:
        return True
    with suppress(Timeout), _alive(holder["run"]):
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


def _whereabouts() -> dict[str, str]:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = "someone"
    return {"operator": f"{user}@{platform.node()}", "locks": tempfile.gettempdir()}
