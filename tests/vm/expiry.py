"""Brings a guest to its deadline by moving its clock. Its timer runs on in real time."""

import time

from benchlab.aws.names import DEADLINE_FORMAT
from tests.vm.guests import sh

TIMER_SECONDS = 300
TERMINAL = "/var/tmp/terminal"
# A terminal that is not in utmp, like Session Manager's.
WATCHER = f"""
import os
ours, theirs = os.openpty()
with open("{TERMINAL}", "wb", buffering=0) as seen:
    while True:
        seen.write(os.read(ours, 4096))
"""


def tag(seconds):
    return time.strftime(DEADLINE_FORMAT, time.gmtime(seconds))


def kept_deadline(guest):
    return sh(guest, "cat /opt/benchlab/deadline")


def set_clock(guest, seconds):
    sh(guest, f"date --set @{seconds}")


def check_at(guest, seconds):
    """Does the timer's work at that time, and fails if the guest powers off."""
    # The first start may only join one that is under way.
    sh(guest, "systemctl start benchlab-expiry")
    set_clock(guest, seconds)
    sh(guest, "systemctl reset-failed benchlab-expiry; systemctl start benchlab-expiry")


def open_terminal(guest):
    guest.host.put("/var/tmp/watcher.py", WATCHER.encode())
    sh(guest, f"systemd-run python3 /var/tmp/watcher.py; until [ -e {TERMINAL} ]; do sleep 1; done")


def terminal_text(guest):
    return sh(guest, f"sleep 1; cat {TERMINAL}")


def assert_powers_off(guest):
    """A halted guest would leave QEMU running, as it would an instance."""
    assert guest.process.wait(TIMER_SECONDS) == 0
    assert "Power down" in guest.console()[-500:]
