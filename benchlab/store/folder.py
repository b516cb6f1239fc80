"""A run's folder on disk."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from benchlab.agents import Json
from benchlab.errors import BadInput, BenchlabError
from benchlab.findings import judged
from benchlab.model.run import FORMAT, Manifest, Run
from benchlab.model.trial import Trial
from benchlab.redaction import without_secrets
from benchlab.store.lines import trial_json
from benchlab.store.migration import upgrade_manifest, upgrade_trial

HOLDS_HOSTS = "unfinished"
DAMAGE = (ValueError, ArithmeticError, LookupError, TypeError, AttributeError)
"""What JSON of the wrong shape can raise."""


class DamagedManifest(BadInput):
    pass


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._trials = path / "trials.jsonl"

    def begin(self, manifest: Manifest) -> None:
        assert manifest.format == FORMAT, "a folder in an earlier format is never rewritten"
        self.write(
            HOLDS_HOSTS,
            "The run has not ended. If its hosts are still tuned, the next puts them back.\n",
        )
        stored = without_secrets(manifest.model_dump(mode="json"))
        self.write_json("run.json", {"format": FORMAT} | stored)

    def end(self) -> None:
        (self.path / HOLDS_HOSTS).unlink(missing_ok=True)

    def has_ended(self) -> bool:
        return not (self.path / HOLDS_HOSTS).exists()

    def has_begun(self) -> bool:
        return (self.path / "run.json").exists()

    def add_trials(self, trials: Iterable[Trial], manifest: Manifest) -> None:
        """They are written at once, since trials that alternated are of use only together."""
        lines = (
            trial_json(each, manifest) | {"latency_histogram_us": each.latency_histogram_us}
            for each in trials
        )
        text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
        with self._writing(), self._trials.open("a+b") as file:
            # A line that a crash or a full disk cut short must not swallow this one.
            if size := file.seek(0, os.SEEK_END):
                file.seek(size - 1)
                if file.read(1) != b"\n":
                    file.seek(0)
                    whole, newline, last = file.read().rpartition(b"\n")
                    if _parsed(last):
                        file.write(b"\n")
                    else:
                        file.truncate(len(whole + newline))
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())

    def add_profile(self, variant: str, folded: str) -> None:
        self.write(f"profiles/{variant}.folded", folded)

    def add_failed_profile(self, variant: str, reason: str) -> None:
        self.write(f"profiles/{variant}.failed", reason)

    def read(self) -> Run:
        """All is checked here, so that a later error is benchlab's fault and not the folder's."""
        manifest = self._read_manifest()
        trials = []
        damage = []
        variants = {each.id for each in manifest.variants}
        for number, line in self.read_lines().items():
            with suppress(*DAMAGE):
                trial = Trial.model_validate(upgrade_trial(line, manifest))
                if trial.variant in variants and _is_whole(trial):
                    trials.append(judged(trial, manifest))
                    continue
            damage.append(f"Line {number} of trials.jsonl is damaged, and is left out.")
        return Run(manifest, trials, self._profiles("folded"), self._profiles("failed"), damage)

    def read_lines(self) -> dict[int, Json]:
        """Return the trials as they are stored, by line number. A damaged one is empty."""
        lines = self._trials.read_bytes().split(b"\n") if self._trials.exists() else []
        return {number: _parsed(line) for number, line in enumerate(lines, 1) if line.strip()}

    def write_json(self, name: str, value: Json) -> None:
        self.write(name, json.dumps(value, indent=2) + "\n")

    def write(self, name: str, text: str) -> None:
        """Whole or not at all."""
        path = self.path / name
        draft = path.with_name(f".{path.name}.new")
        with self._writing():
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
                    file.write(text)
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise BenchlabError(
                f"Could not write in {self.path}: {error.strerror}.\n"
                "What was written before is safe. Make room there, or move the folder."
            ) from None

    def _read_manifest(self) -> Manifest:
        path = self.path / "run.json"
        try:
            stored = json.loads(path.read_bytes())
            if (version := stored["format"]) > FORMAT:
                raise BadInput(f"{path} is in format {version}.\nOpen it with a newer benchlab.")
            return Manifest.model_validate(upgrade_manifest(stored))
        except (FileNotFoundError, NotADirectoryError):
            raise BadInput(f"{self.path} has no run.json.\nGive the folder of a run.") from None
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc']))}: {first['msg'].splitlines()[0]}"
        except DAMAGE as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise DamagedManifest(
            f"{path} is damaged ({cause}).\n"
            "Restore it. benchlab report --csv still prints the trials."
        )

    def _profiles(self, suffix: str) -> dict[str, str]:
        folder = self.path / "profiles"
        return {
            file.relative_to(folder).with_suffix("").as_posix(): file.read_text("utf-8", "replace")
            for file in sorted(folder.rglob(f"*.{suffix}"))
            if file.is_file()
        }


def _parsed(line: bytes) -> Json:
    with suppress(ValueError):
        if isinstance(found := json.loads(line), dict):
            return found
    return {}


def _is_whole(trial: Trial) -> bool:
    """Whether it has all that the analysis relies on."""
    readings = (trial.cpu_us_per_request, trial.cpu, trial.counters)
    has_hosts = all(each.get(role) for each in readings for role in ("server", "client"))
    has_load = trial.latency_us is not None and (trial.requests_per_second or 0) > 0
    return (has_hosts and has_load) or not (trial.valid or trial.cpu_us_per_request)
