"""The end of a refusal: what would have been accepted."""

from collections.abc import Iterable
from difflib import get_close_matches


def suggestion(typed: str, valid: Iterable[str]) -> str:
    """A sentence with a leading space, or nothing when no choice is close."""
    close = get_close_matches(typed, list(valid), n=1, cutoff=0.7)
    return f" Did you mean {close[0]}?" if close else ""


def choices(valid: Iterable[object]) -> str:
    return f"Choose from: {', '.join(map(str, valid))}."
