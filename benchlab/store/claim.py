"""Gives a run a folder that no other run can write in."""

import os
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from benchlab.errors import BadInput
from benchlab.paths import RUN_LOCK
from benchlab.store.folder import RunFolder


class Taken(BadInput):
    """Another run has the folder, or has written in it."""


@contextmanager
def new_folder(out: Path | None, *words: str) -> Iterator[RunFolder]:
    """Claim `out`, or else a folder in runs/ that is named after the time and the words."""
    name = "-".join([f"{datetime.now():%Y%m%d-%H%M%S}", *words]).replace("/", "-")
    with ExitStack() as held:
        for number in count(1):
            path = out or Path("runs", name if number == 1 else f"{name}-{number}")
            try:
                held.enter_context(_claim_empty(path))
                break
            except Taken:
                if out:
                    raise
        yield RunFolder(path)


@contextmanager
def _claim_empty(path: Path) -> Iterator[None]:
    nearest = next(each for each in (path, *path.absolute().parents) if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise BadInput(f"Cannot write in {nearest}. Choose another folder with --out.")
    made = [each for each in (path, *path.parents) if not each.exists()]
    path.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        try:
            # The system drops the lock with its process, even after kill -9.
            held.enter_context(FileLock(path / RUN_LOCK, blocking=False))
        except Timeout:
            raise Taken(f"Another run is writing in {path}. Choose another with --out.") from None
        held.callback(_tidy, path, made)
        if any(each.name != RUN_LOCK for each in path.iterdir()):
            raise Taken(
                f"{path} is not empty. Choose a new folder with --out.\n"
                f"To go on with a run there: --resume {shlex.quote(str(path))}"
            )
        yield
    _tidy(path, made)


def _tidy(path: Path, made: list[Path]) -> None:
    """A run that never began leaves nothing behind."""
    with suppress(OSError):
        (path / RUN_LOCK).unlink(missing_ok=True)
        for folder in made:
            folder.rmdir()
