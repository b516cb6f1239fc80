"""What every job of the function shares."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from botocore.config import Config

Properties = dict[str, Any]
Answer = tuple[str, dict[str, str]]
"""The physical id and the attributes."""
RETRYING = Config(
    connect_timeout=5, read_timeout=30, retries={"mode": "standard", "max_attempts": 8}
)


class Refusal(Exception):
    """A setting does not suit this account. The message gives the cause and the remedy."""


def listed(choices: Iterable[object]) -> str:
    return ", ".join(map(str, choices)) or "none"
