"""A host that is rebooted in the middle of its set-up, as a patch manager does to a new one."""

import re
import time
from contextlib import suppress

import pytest

from benchlab.bundle import build_bundle
from benchlab.errors import HostUnreachable
from benchlab.labs.vm.launcher import open_launcher
from benchlab.labs.vm.readiness import wait_until_ready
from tests.vm.guests import (
    BOOT_SECONDS,
    attempt,
    boot_count,
    publish,
    sh,
    wait_for_console,
    wait_for_startup,
)

pytestmark = pytest.mark.full

# As an install leaves it when it is killed: apt refuses to work until dpkg has read its journal.
INTERRUPT_DPKG = """
dpkg --status htop | sed 's/^Status: .*/Status: install reinstreq half-installed/' >/tmp/entry
mv /tmp/entry /var/lib/dpkg/updates/0000
rm /usr/bin/htop
"""
# The build fails while the host goes down with its network still up, and the script sees it.
REBOOT = """
systemd-run --remain-after-exit --property=After=network-online.target \
    --property='ExecStop=rm -r /opt/benchlab/src/native' \\
    --property='ExecStop=-pidwait -x make' --property='ExecStop=sleep 10' true
systemd-run --on-active=2 --timer-property=AccuracySec=1s systemctl reboot
"""
# Like Amazon Linux's, but it would hold up every start-up for good.
SLOW_MOTD = """[Service]
Type=oneshot
ExecStart=sleep infinity
"""
ENABLE_MOTD = """
mkdir -p /usr/lib/systemd/system/multi-user.target.wants
ln -s ../update-motd.service /usr/lib/systemd/system/multi-user.target.wants
"""


def wait_for_compiler(guest):
    wait_for_console(guest, "benchlab: build")
    deadline = time.monotonic() + BOOT_SECONDS
    while time.monotonic() < deadline:
        with suppress(HostUnreachable):
            if attempt(guest, "pgrep -x cc1").status == 0:
                return
        time.sleep(1)
    raise AssertionError(f"Nothing was compiled:\n{guest.console()[-3000:]}")


def test_a_host_that_is_rebooted_during_its_build_still_signals_success_once():
    with (
        open_launcher(print) as site,
        site.launch("server", publish(site, build_bundle())) as server,
    ):
        wait_for_compiler(server)
        server.host.put("/usr/lib/systemd/system/update-motd.service", SLOW_MOTD.encode())
        sh(server, ENABLE_MOTD + INTERRUPT_DPKG + REBOOT)

        wait_until_ready(site.cloud, [server], print)
        wait_for_startup(server)

        assert [signal.status for signal in site.cloud.signals] == ["SUCCESS"]
        assert re.findall(r"benchlab: (.*?)\s*$", server.console(), re.M) == [
            *("expiry", "boot-unit", "fetch", "packages", "build"),
            *("fetch", "repair", "packages", "build", "tune", "reboot"),
            *("verify", "reach", "signal"),
        ]
        assert boot_count(server) == 3
        assert "mitigations=off" in sh(server, "cat /proc/cmdline").split()
        assert "Hello, World!" in sh(server, "curl --silent http://server.tfb:8080/json")
        assert sh(server, "dpkg --audit; htop --version >/dev/null") == ""
        sh(server, "systemctl is-active benchlab-expiry.timer")
