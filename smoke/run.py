"""Creates the labs with taskcat, measures in each, and removes everything."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchlab.agents import Json, together
from benchlab.aws.session import Session
from benchlab.errors import BenchlabError
from benchlab.lifecycle.failures import failure_since
from benchlab.paths import PROJECT
from smoke.suite import SmokeLab, Suite

TASKCAT_PYTHON = PROJECT / "scripts/taskcat-python"
DRIVER = Path(__file__).with_name("taskcat_driver.py")
# Enough to cross a reboot and to touch the network card.
STEPS = "application,mitigations,locality,interrupts"
MEASURING_SECONDS = 1200
# For a request that taskcat had just sent to show in a listing.
SETTLING_SECONDS = 3


@dataclass
class Result:
    region: str
    preset: str
    passed: bool = False
    requests_per_second: float | None = None
    detail: str = "not created"


def create_and_measure(
    suite: Suite, staging: Path, session: Session, account: str, results: list[Result], out: Path
) -> None:
    """Fills in the results as it goes, so that they outlast a failure."""
    labs = {(lab.region, lab.settings.preset): lab for lab in suite.labs}

    def test(result: Result, created: Json) -> Json:
        lab, there = labs[result.region, result.preset], session.in_region(result.region)
        try:
            if created["status"] != "CREATE_COMPLETE":
                failure = failure_since(there, lab.settings.name, None)
                raise BenchlabError(failure.reason if failure else created["reason"])
            result.detail = "not measured"
            folder = out / f"{result.region}-{result.preset}"
            result.requests_per_second = measure(lab, session.profile, folder)
            result.passed, result.detail = True, str(folder)
        except BenchlabError as error:
            result.detail = " ".join(str(error).split())
        return {}

    with _taskcat(staging, account, session.profile) as stacks:
        created = {(stack["region"], stack["preset"]): stack for stack in stacks}
        together(
            {
                f"{each.region} {each.preset}": partial(
                    test, each, created[each.region, each.preset]
                )
                for each in results
            }
        )


def measure(lab: SmokeLab, profile: str | None, out: Path) -> float:
    """The last step's rate, from one short round in which each configuration has to be valid."""
    argv = [sys.executable, "-m", "benchlab", "run", "--on=aws", "--json", "--rounds=1"]
    argv += [
        "--duration=1s",
        f"--steps={STEPS}",
        f"--out={out.absolute()}",
        f"--region={lab.region}",
    ]
    argv += ["-c", f"name={lab.settings.name}", *([f"--profile={profile}"] if profile else [])]
    # Away from any lab.toml.
    with TemporaryDirectory(prefix="benchlab-smoke-") as empty:
        try:
            done = subprocess.run(
                argv,
                cwd=empty,
                env=os.environ | {"PYTHONPATH": str(PROJECT)},
                capture_output=True,
                text=True,
                timeout=MEASURING_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise BenchlabError(f"The run took over {MEASURING_SECONDS // 60} minutes.") from None
    if done.returncode:
        raise BenchlabError(done.stderr.rpartition("benchlab: ")[2][-500:])
    summary = json.loads(done.stdout)
    if not all(each["trials"] for each in summary["configurations"]):
        raise BenchlabError(f"Invalid trials: {'; '.join(summary['rejected'])}")
    return float(summary["configurations"][-1]["requests_per_second"])


@contextmanager
def _taskcat(staging: Path, account: str, profile: str | None) -> Iterator[list[Json]]:
    """The stacks, between their creation and their deletion."""
    # In a session of its own: after Ctrl-C it must not go on creating while the sweep deletes.
    process = subprocess.Popen(
        [TASKCAT_PYTHON, DRIVER, staging, account, *filter(None, [profile])],
        cwd=staging,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    assert process.stdout
    try:
        line = process.stdout.readline()
        if not line:
            raise BenchlabError("taskcat did not create the labs. Its reason is above.")
        yield json.loads(line)
        # Whatever it fails to delete is the sweep's to retry and report.
        process.communicate()
    finally:
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            time.sleep(SETTLING_SECONDS)
