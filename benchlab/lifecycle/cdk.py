"""Runs the cdk command, so that `up` deploys just what `npx cdk deploy` would."""

import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchlab.aws.session import Session
from benchlab.aws.stack import find_stack
from benchlab.errors import BenchlabError
from benchlab.lifecycle import cdk_config
from benchlab.paths import IS_INSTALLED, PROJECT, cache_folder
from benchlab.settings import Settings
from benchlab.settings.tags import Tags

STANDARD_ERROR = 2
PINS = ("package.json", "package-lock.json")


def installed() -> str | None:
    """The pinned command. One on PATH may be too old for the app."""
    return shutil.which("cdk", path=_home() / "node_modules/.bin")


def bootstrap_arguments(
    session: Session, account: str, qualifier: str | None, tags: Tags = ()
) -> list[str]:
    arguments = ["bootstrap", f"aws://{account}/{session.region}"]
    arguments += [f"--tags={key}={value}" for key, value in tags]
    return [*arguments, f"--qualifier={qualifier}"] if qualifier else arguments


def bootstrap(session: Session, account: str, settings: Settings) -> None:
    name = cdk_config.toolkit_name()
    # The plan has looked already, but its question may have waited for hours.
    if find_stack(session, name):
        raise BenchlabError(
            f"The stack {name} exists now, and benchlab never bootstraps over one.\n"
            "Run benchlab up again to use it."
        )
    arguments = bootstrap_arguments(session, account, settings.qualifier, settings.tags)
    if not _run(session, arguments, {"toolkitStackName": name}):
        raise BenchlabError(
            "cdk bootstrap failed; its reason is above.\n"
            "It makes IAM roles, so an administrator may have to run it."
        )


def deploy(session: Session, settings: Settings) -> bool:
    """Whether it succeeded. The reasons for a failure are in the stack's events."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    configuration = cdk_config.for_deploy(settings) | {
        "app": join([sys.executable, str(PROJECT / "app.py")])
    }
    return _run(session, ["deploy", "--require-approval=never"], configuration)


def _run(session: Session, arguments: list[str], configuration: dict[str, object]) -> bool:
    argv = [installed() or _install(), *arguments, "--no-notices"]
    if session.profile:
        argv.append(f"--profile={session.profile}")
    environment = os.environ | {"AWS_REGION": session.region, "AWS_DEFAULT_REGION": session.region}
    # Not in the user's folder, which may hold another CDK app.
    with TemporaryDirectory(prefix="benchlab-cdk-") as folder:
        Path(folder, "cdk.json").write_text(json.dumps(configuration))
        done = subprocess.run(argv, cwd=folder, env=environment, stdout=STANDARD_ERROR)
    return done.returncode == 0


def _home() -> Path:
    """An installed package may be read-only, and pip would not remove what npm left in it."""
    if not IS_INSTALLED:
        return PROJECT
    return (
        cache_folder() / f"cdk-{hashlib.sha256((PROJECT / PINS[1]).read_bytes()).hexdigest()[:12]}"
    )


def _install() -> str:
    home = _home()
    if IS_INSTALLED:
        home.mkdir(parents=True, exist_ok=True)
        for name in PINS:
            shutil.copyfile(PROJECT / name, home / name)
    npm = [shutil.which("npm") or "npm", "ci", "--no-audit", "--no-fund"]
    subprocess.run(npm, cwd=home, stdout=STANDARD_ERROR)
    if command := installed():
        return command
    raise BenchlabError(f"Could not install the cdk command.\nRun npm ci in {home} to see why.")
