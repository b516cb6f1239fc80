"""Builds a server from the source that the operator sent, in a folder named after its digest."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from agent import lease, packages, pristine, store, supervise
from agent.container import IMAGE_RECORD, fetch_image
from agent.daemons import last_lines
from agent.errors import AgentError
from agent.machine import NOBODY, Machine, is_real_root
from agent.messages import LeaseHolder, Recipe

BUILD_SECONDS = 2400
BUILDS_KEPT = 3


def folder_of(machine: Machine, recipe: Recipe) -> Path:
    return machine.home / "servers" / recipe["name"] / str(recipe["digest"])


def is_built(machine: Machine, recipe: Recipe) -> bool:
    machine.home.mkdir(parents=True, exist_ok=True)
    folder = folder_of(machine, recipe)
    if not pristine.copy_of(folder).exists():
        return False
    folder.with_suffix(".log").touch(0o600)  # The builds that are kept are those used last.
    return True


def build(machine: Machine, recipe: Recipe, holder: LeaseHolder | None) -> dict[str, object]:
    """Return a failure instead of raising it, since an error has room for only one line."""
    folder = folder_of(machine, recipe)
    archive, log = (
        machine.home / f"{recipe['name']}-{folder.name}.tar.gz",
        folder.with_suffix(".log"),
    )
    caller = os.getppid()

    def is_wanted() -> bool:
        """Asked only while the build itself runs, since a package manager must not be cut off."""
        return lease.goes_on(machine, holder) if holder else os.getppid() == caller

    try:
        if not pristine.copy_of(folder).exists():  # Another run may have built it meanwhile.
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            store.write_text(log, "", mode=0o600)
            if recipe["image"]:
                store.save(folder / IMAGE_RECORD, fetch_image(machine, recipe, archive))
            else:
                _build_source(machine, recipe, archive, is_wanted)
            pristine.keep(machine, folder)
    except AgentError as error:
        return {"failure": str(error).rstrip("."), "last_lines": last_lines(log)}
    finally:
        archive.unlink(missing_ok=True)
        _remove_old_builds(folder.parent)
    return {}


def _build_source(
    machine: Machine, recipe: Recipe, archive: Path, is_wanted: Callable[[], bool]
) -> None:
    folder = folder_of(machine, recipe)
    machine.run("tar", "-xzmpf", str(archive), "-C", str(folder))
    packages.require_for_server(machine, recipe["packages"])
    if recipe["build"]:
        _run(machine, recipe["build"], folder, is_wanted)
    # The bypass server starts as root, so nobody must not be able to change it.
    if is_real_root() and recipe["protocol"] != "bypass":
        machine.run("chown", "-RhP", f"{NOBODY}:{NOBODY}", str(folder), timeout=600)


def _run(machine: Machine, command: str, folder: Path, is_wanted: Callable[[], bool]) -> None:
    # SSM gives a command no HOME, and most toolchains keep their caches there.
    environment = {"HOME": str(Path.home()), **os.environ, "PATH": machine.search_path}
    # Locally a build needs the operator's proxies and toolchains, but never their cloud keys.
    environment = {name: each for name, each in environment.items() if not name.startswith("AWS_")}
    # The build's own status is written down, as a compiler's daemon may outlive it.
    script = 'sh -e "$1"; echo $? >"$2"; kill $PPID'
    status = folder.with_suffix(".status")
    status.unlink(missing_ok=True)
    # In a file, since any user can read a command line.
    command_file = folder.with_suffix(".sh")
    store.write_text(command_file, command, mode=0o600)
    argv = [sys.executable, "-I", supervise.__file__, str(folder), "sh", "-c", script, "build"]
    with folder.with_suffix(".log").open("w") as output:
        process = subprocess.Popen(
            [*argv, str(command_file), str(status)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=environment,
            preexec_fn=supervise.end_with_parent,
        )
    deadline = time.monotonic() + BUILD_SECONDS
    try:
        while process.poll() is None:
            if not is_wanted():
                raise AgentError(lease.ENDED)
            if time.monotonic() > deadline:
                raise AgentError(f"the build did not end within {BUILD_SECONDS // 60} minutes")
            time.sleep(0.05)
    finally:
        process.terminate()
        process.wait()
        command_file.unlink()
    code = status.read_text().strip() if status.exists() else "unknown"
    if code != "0":
        raise AgentError(f"the build failed, with exit status {code}")


def _remove_old_builds(parent: Path) -> None:
    logs = sorted(parent.glob("*.log"), key=lambda log: log.stat().st_mtime)
    for log in logs[:-BUILDS_KEPT]:
        copies = pristine.copy_of(log), pristine.spares_of(log), log.with_suffix(".draft")
        for folder in (*copies, log.with_suffix("")):
            shutil.rmtree(folder, ignore_errors=True)
        for suffix in (".status", ".sh"):
            log.with_suffix(suffix).unlink(missing_ok=True)
        log.unlink()
