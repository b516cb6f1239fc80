"""Lengths of time, as people type them."""

import re

UNITS = {
    **dict.fromkeys(("us", "usec", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s"), 1e-6),
    **dict.fromkeys(("ms", "msec"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
}
LONGEST_TEXT = 100
PART = r"(\d+(?:\.\d+)?|\.\d+)\s*([^\W\d]+)\s*"


def format_seconds(seconds: float) -> str:
    """Whole minutes, rounded down, in a form that `parse_seconds` takes: `1h30m`."""
    hours, minutes = divmod(int(seconds // 60), 60)
    return (f"{hours}h" if hours else "") + (f"{minutes}m" if minutes or not hours else "")


def format_briefly(seconds: float) -> str:
    """The same, but in whole seconds where minutes would be too coarse."""
    return f"{round(seconds)}s" if seconds < 300 else format_seconds(seconds + 59)


def parse_seconds(text: str) -> float:
    """Takes `500ms`, `90 min`, `1.5h` or `1h30m`. A bare number is ambiguous, so it is refused."""
    cleaned = text.strip().lower() if len(text) <= LONGEST_TEXT else ""
    parts = re.findall(PART, cleaned)
    if not re.fullmatch(f"(?:{PART})+", cleaned) or any(unit not in UNITS for _, unit in parts):
        raise ValueError(
            f"{text[:40]!r} is not a length of time. Give a unit, as in 10s, 90m or 1h30m."
        )
    return sum(float(number) * UNITS[unit] for number, unit in parts)
