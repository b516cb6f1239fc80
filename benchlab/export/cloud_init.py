"""User data that installs the shell script, and a unit that runs it at every boot."""

import base64
import gzip
import json
import textwrap

from benchlab.export.selection import Selection
from benchlab.export.shell import script_of

SCRIPT = "/usr/local/sbin/benchlab-tuning"
UNIT_NAME = "benchlab-tuning.service"
UNIT = f"""\
[Unit]
Description=Tuning exported from benchlab
Wants=network-online.target
After=network-online.target auditd.service audit-rules.service irqbalance.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart={SCRIPT} apply

[Install]
WantedBy=multi-user.target
"""
# Amazon Linux ignores cloud-init's own power_state.
REBOOT = "systemd-run --no-block --property After=cloud-final.service systemctl reboot"
MOST_BYTES_ON_EC2 = 16_384


def cloud_init_files(selection: Selection) -> dict[str, str]:
    script = script_of(selection, selection.tunings)
    is_debian = any(word in selection.host.os for word in ("Debian", "Ubuntu"))
    packages = script.packages["apt" if is_debian else "dnf"]
    commands = [f"systemctl enable --now {UNIT_NAME}"]
    if script.parameters:
        commands.append(REBOOT)
    head = [
        "#cloud-config",
        selection.comment,
        f"# To undo it: systemctl disable {UNIT_NAME}; {SCRIPT} undo",
        *([f"packages: {json.dumps(packages)}"] if packages else []),
        "write_files:",
    ]
    tail = [
        _file(f"/etc/systemd/system/{UNIT_NAME}", "0644", UNIT),
        # One command, since cloud-init goes on after a failure and would reboot for nothing.
        f"runcmd: {json.dumps([' && '.join(commands)])}\n",
    ]
    text = "\n".join([*head, _file(SCRIPT, "0755", script.text), *tail])
    if len(text.encode()) > MOST_BYTES_ON_EC2:
        packed = base64.encodebytes(gzip.compress(script.text.encode(), mtime=0)).decode()
        text = "\n".join([*head, _file(SCRIPT, "0755", packed), "    encoding: gz+b64", *tail])
    return {"user-data": text}


def _file(path: str, mode: str, text: str) -> str:
    content = textwrap.indent(text.rstrip("\n"), " " * 6)
    return f"  - path: {path}\n    permissions: '{mode}'\n    content: |\n{content}"
