"""From the options of a command that measures to an open lab and a free folder."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from benchlab.cli.output import confirm, say
from benchlab.errors import BadInput
from benchlab.seam import Lab

if TYPE_CHECKING:
    from benchlab.model.plan import Plan
    from benchlab.settings import Settings


class LabKind(StrEnum):
    local = "local"
    vm = "vm"
    ssh = "ssh"
    aws = "aws"


On = Annotated[LabKind, typer.Option(case_sensitive=False, help="The lab.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The run's folder. [default: in runs/]")
]
Resume = Annotated[Path | None, typer.Option(metavar="DIR", help="Go on with this unfinished run.")]
TakeOver = Annotated[bool, typer.Option("--take-over", help="End another run that has the lab.")]


def announce_lab(kind: str, region: str | None, profile: str | None) -> None:
    if (region or profile) and kind != LabKind.aws:
        raise BadInput(f"--region and --profile mean nothing to the {kind} lab. Add --on aws.")
    say(f"Lab: {kind}")


def reply_timeout_seconds(kind: str) -> float:
    """Known before the lab is opened, which can take minutes."""
    if kind == LabKind.vm:
        from benchlab.labs.vm.lab import REPLY_TIMEOUT_SECONDS

        return REPLY_TIMEOUT_SECONDS
    return Lab.reply_timeout_seconds


@contextmanager
def agreed_lab(
    kind: str,
    settings: "Settings",
    plan: "Plan",
    region: str | None,
    profile: str | None,
    *,
    yes: bool,
) -> Iterator[Lab]:
    """Open, and with the user's consent if the machines are their own."""
    from benchlab.model.run import Manifest
    from benchlab.runner.consent import describe_changes
    from benchlab.runner.launch import foreseen

    with _open_lab(kind, settings, region, profile) as lab:
        say(f"Hosts: {lab.description}")
        plan = plan if isinstance(plan, Manifest) else foreseen(plan, lab)
        if lab.borrowed:
            say(describe_changes(plan, lab))
            confirm("Go ahead?", yes=yes)
        yield lab


def _open_lab(
    kind: str, settings: "Settings", region: str | None, profile: str | None
) -> AbstractContextManager[Lab]:
    if kind == LabKind.aws:
        from benchlab.labs import aws

        return aws.open_lab(settings, say, region=region, profile=profile)
    if kind == LabKind.vm:
        from benchlab.labs import vm

        return vm.open_lab(settings, say)
    from benchlab.labs import local, ssh

    if kind == LabKind.ssh:
        return ssh.open_lab(settings, say)
    return local.open_lab(say, settings.clients, alone=True)
