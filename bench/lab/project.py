"""A user's project in a scratch folder, and the real benchlab command run in it."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from benchlab.analysis.summary import Summary
from benchlab.errors import BenchlabError
from benchlab.paths import PROJECT
from benchlab.store.folder import RunFolder

SERVICES = Path(__file__).parent.parent / "services"
WITH_A_VERDICT = (0, 3, 4)


@dataclass(frozen=True)
class Ran:
    summary: Summary
    seconds: float
    """Of the whole command, with its builds, profiles and report."""

    @property
    def measuring_seconds(self) -> float:
        return self.summary.progress.spent


class Project:
    def __init__(self, scratch: Path, repeats: int, progress: Callable[[str], None]) -> None:
        self.folder, self.repeats, self.progress = scratch / "project", repeats, progress
        self._outs = (scratch / f"run-{number}" for number in count(1))
        self._environment = dict(os.environ)
        shutil.copytree(SERVICES, self.folder)

    def neighbour(self, number: int) -> "Project":
        """Return a project whose runs wait for no others, and share no server's files with them."""
        scratch = self.folder.with_name(f"neighbour-{number}")
        other = Project(scratch, self.repeats, self.progress)
        go_cache = subprocess.check_output(["go", "env", "GOCACHE"], text=True).strip()
        own = {"BENCHLAB_QUEUE": scratch.name, "XDG_CACHE_HOME": str(scratch), "GOCACHE": go_cache}
        other._environment |= own
        return other

    def commit(self) -> None:
        self.git("init", "--initial-branch=main")
        self.git("add", ".")
        self.git("commit", "--allow-empty", "--message=The services")

    def git(self, *words: str) -> None:
        author = ["-c", "user.name=bench", "-c", "user.email=bench@example.com"]
        subprocess.run(["git", *author, *words], cwd=self.folder, check=True, capture_output=True)

    def benchlab(self, *words: str) -> Ran:
        out, began = next(self._outs), time.monotonic()
        self.progress(f"benchlab {' '.join(words)}")
        argv = [str(PROJECT / "scripts/benchlab"), *words, f"--out={out}"]
        done = subprocess.run(
            argv, cwd=self.folder, env=self._environment, capture_output=True, text=True
        )
        seconds = time.monotonic() - began
        if done.returncode not in WITH_A_VERDICT:
            raise BenchlabError(f"benchlab {' '.join(words)} failed:\n{done.stderr[-2000:]}")
        return Ran(Summary(RunFolder(out).read()), seconds)
