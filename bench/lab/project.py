"""A user's project in a scratch folder, and the real benchlab command run in it."""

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
        shutil.copytree(SERVICES, self.folder)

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
        done = subprocess.run(argv, cwd=self.folder, capture_output=True, text=True)
        seconds = time.monotonic() - began
        if done.returncode not in WITH_A_VERDICT:
            raise BenchlabError(f"benchlab {' '.join(words)} failed:\n{done.stderr[-2000:]}")
        return Ran(Summary(RunFolder(out).read()), seconds)
