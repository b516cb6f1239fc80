"""A profile for tuned: its own sections where it has them, and a script for the rest."""

import re

from benchlab.experiments.model import Value
from benchlab.export.selection import Selection
from benchlab.export.shell import script_of

# tuned expands ${...} and splits at commas, so anything but plain words goes to the script.
PLAIN = re.compile(r"[\w. =:/+-]+", re.ASCII)
HOW = """\
# Put this folder in /etc/tuned/profiles (before tuned 2.23, /etc/tuned), and run:
#   tuned-adm profile FOLDER_NAME
# tuned applies /etc/sysctl.d after a profile, unless tuned-main.conf has reapply_sysctl = 0."""


def tuned_files(selection: Selection) -> dict[str, str]:
    whole = script_of(selection, selection.tunings)  # It refuses what no host could take.
    sysctls, parameters, rest = [], [], dict[str, Value]()
    for name, value in selection.tunings.items():
        family, _, key = name.partition(".")
        # tuned verifies by comparing text, and some versions misread a slash in a name.
        is_simple_sysctl = name in whole.literal_sysctls and "/" not in key
        if is_simple_sysctl and PLAIN.fullmatch(str(value)):
            sysctls.append(f"{key}={int(value) if isinstance(value, bool) else value}")
        elif family == "boot" and PLAIN.fullmatch(str(value)):
            parameters.append(whole.parameters[name])
        else:
            rest[name] = value
    sections = {
        "main": [f"summary=benchlab's {selection.name}"],
        "sysctl": sysctls,
        "bootloader": [f"cmdline={' '.join(parameters)}"] if parameters else [],
        "script": ["script=${i:PROFILE_DIR}/script.sh"] if rest else [],
    }
    body = ["\n".join([f"[{name}]", *lines]) for name, lines in sections.items() if lines]
    files = {"tuned.conf": "\n\n".join([f"{selection.comment}\n#\n{HOW}", *body]) + "\n"}
    return files | ({"script.sh": script_of(selection, rest).text} if rest else {})
