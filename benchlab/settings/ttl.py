"""How long a lab lives."""

from benchlab.durations import format_seconds, parse_seconds
from benchlab.settings import values

FOR_EVER = "none"
# A deploy has to end first.
SHORTEST_SECONDS = 20 * 60
LONGEST_SECONDS = 24 * 3600


def parse_ttl(value: object) -> str:
    """Gives one spelling for each length, so that `60 min` after `1h` changes nothing."""
    typed = values.word(value)
    if typed == FOR_EVER:
        return typed
    remedy = (
        f"Write {format_seconds(SHORTEST_SECONDS)} to {format_seconds(LONGEST_SECONDS)} with a "
        f"unit, as in 90m or 1h30m, or {FOR_EVER} for a lab that bills until it is destroyed."
    )
    try:
        seconds = parse_seconds(typed)
    except ValueError:
        raise ValueError(f"{typed!r} is not a length of time.\n{remedy}") from None
    if not SHORTEST_SECONDS <= seconds <= LONGEST_SECONDS:
        raise ValueError(f"{typed} is out of range.\n{remedy}")
    return format_seconds(round(seconds))


def seconds_of(ttl: str) -> int | None:
    return None if ttl == FOR_EVER else int(parse_seconds(ttl))
