"""A run's folder on disk."""

import json
import os
from pathlib import Path

from benchlab.agents import Json
from benchlab.errors import BadInput

FORMAT = 1


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def check_free(self) -> None:
        """Before a lab is opened, so that a wrong --out costs no time."""
        nearest = next(each for each in (self.path, *self.path.absolute().parents) if each.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise BadInput(f"Cannot write in {nearest}. Choose another folder with --out.")
        if nearest == self.path and any(self.path.iterdir()):
            raise BadInput(f"{self.path} is not empty. Choose a new folder with --out.")

    def begin(self, description: Json) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        self._write("run.json", {"format": FORMAT, **description})
        (self.path / "trials.jsonl").touch()

    def has_begun(self) -> bool:
        return (self.path / "trials.jsonl").exists()

    def add_trial(self, trial: Json) -> None:
        with (self.path / "trials.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps(trial) + "\n")
            file.flush()
            os.fsync(file.fileno())

    def read(self) -> tuple[Json, list[Json]]:
        """The run's description and its trials."""
        lines = (self.path / "trials.jsonl").read_bytes().splitlines()
        return json.loads((self.path / "run.json").read_bytes()), list(map(json.loads, lines))

    def write_summary(self, summary: Json) -> None:
        self._write("summary.json", summary)

    def _write(self, name: str, value: Json) -> None:
        (self.path / name).write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")
