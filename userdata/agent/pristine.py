"""Keeps a copy of a server's files as they were built, and puts them back before each start."""

from __future__ import annotations

import os
import shutil
import stat
from pathlib import Path

from agent import private, store
from agent.machine import Machine

COPY_SECONDS = 600
SPARES = "spares.json"


def copy_of(folder: Path) -> Path:
    """It is there only once the build is whole."""
    return folder.with_suffix(".pristine")


def keep(machine: Machine, folder: Path) -> None:
    draft = folder.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    _copy(machine, folder, draft)
    draft.rename(copy_of(folder))


def keep_cache(machine: Machine, folder: Path) -> None:
    """After a start with no load. Otherwise `go run .` would compile anew for every trial."""
    cache, kept = folder / ".cache", copy_of(folder) / ".cache"
    if cache.is_dir() and not cache.is_symlink() and not kept.exists():
        draft = folder.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        _copy(machine, cache, draft)
        draft.rename(kept)


def restore(machine: Machine, folder: Path) -> None:
    """The server runs where it was built, since a build may hold its own path."""
    _restore_folder(machine, copy_of(folder), folder)


def restore_spare(machine: Machine, folder: Path, number: int) -> Path:
    """Return a copy for a further instance, which must not share a database with the first."""
    spare = spares_of(folder) / str(number)
    if not spare.exists():
        known = store.load(machine.state / SPARES)
        store.save(machine.state / SPARES, {**known, str(spare.parent.resolve()): True})
        spare.mkdir(parents=True)
        private.give_to_server(spare)
    _restore_folder(machine, copy_of(folder), spare)
    return spare


def spares_of(folder: Path) -> Path:
    return folder.with_suffix(".spares")


def remove_spares(machine: Machine) -> None:
    for folder in store.load(machine.state / SPARES):
        shutil.rmtree(folder, ignore_errors=True)
    (machine.state / SPARES).unlink(missing_ok=True)


def _restore_folder(machine: Machine, original: Path, folder: Path) -> None:
    folder.chmod(stat.S_IMODE(original.stat().st_mode))
    wanted, found = _entries(original), _entries(folder)
    for name, state in found.items():
        if name not in wanted or wanted[name] != state:
            (shutil.rmtree if state is None else os.unlink)(folder / name)
    for name, state in wanted.items():
        if name not in found or found[name] != state:
            _copy(machine, original / name, folder / name)
        elif state is None:
            _restore_folder(machine, original / name, folder / name)


def _entries(folder: Path) -> dict[str, tuple[int, int, int] | None]:
    """A folder's state is None. Links are not followed."""
    with os.scandir(folder) as entries:
        states = {entry.name: entry.stat(follow_symlinks=False) for entry in entries}
    return {
        name: None if stat.S_ISDIR(each.st_mode) else (each.st_mode, each.st_size, each.st_mtime_ns)
        for name, each in states.items()
    }


def _copy(machine: Machine, source: Path, target: Path) -> None:
    machine.run("cp", "-aT", "--reflink=auto", str(source), str(target), timeout=COPY_SECONDS)
