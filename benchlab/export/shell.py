"""A POSIX shell script that applies the tunings, verifies them and undoes them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from benchlab.agents import ask_local_agent
from benchlab.experiments.model import Value
from benchlab.export.selection import Selection

SKELETON = Path(__file__).with_name("script.sh")


@dataclass(frozen=True)
class Script:
    text: str
    packages: dict[str, list[str]]
    """What it needs, for apt and for dnf."""
    parameters: dict[str, str]
    """For each tuning that is a kernel parameter, its word on the command line."""
    literal_sysctls: list[str]
    """The sysctls whose values the kernel shows just as they are written."""


def script_of(selection: Selection, tunings: Mapping[str, Value]) -> Script:
    form = ask_local_agent(
        "shell-form", {"tunings": dict(tunings), "host": selection.host.model_dump()}
    )
    parts = {
        "NOTES": selection.comment,
        "FUNCTIONS": "\n\n".join(form["functions"]),
        "TOOLS": " ".join(form["tools"]),
        "CHECKS": "\n    ".join(form["checks"]),
        # Not indented, which would change the text of a quoted value or program.
        "COMMANDS": "\n".join(form["commands"]),
        "READINGS": "\n".join(form["readings"]),
    }
    skeleton = SKELETON.read_text(encoding="utf-8")
    text = re.sub(r"(?:# )?@([A-Z]+)@", lambda found: parts[found[1]], skeleton)
    return Script(text, form["packages"], form["parameters"], form["literal_sysctls"])


def shell_files(selection: Selection) -> dict[str, str]:
    return {"tune.sh": script_of(selection, selection.tunings).text}
