"""The result of one check."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from benchlab.errors import BenchlabError

Status = Literal["ok", "warning", "failed", "skipped"]


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    detail: str
    remedy: str = ""


def from_error(name: str, status: Status, error: BenchlabError, prefix: str = "") -> Check:
    cause, _, remedy = str(error).partition("\n")
    return Check(name, status, prefix + cause, remedy)


def attempt(name: str, check: Callable[[], Check]) -> Check:
    """Someone who may not ask the question may still be allowed to deploy."""
    try:
        return check()
    except BenchlabError as error:
        return from_error(name, "warning", error, "Not checked. ")
