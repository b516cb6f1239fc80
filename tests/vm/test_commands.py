"""The real `scripts/benchlab run`, on the labs that need whole machines."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from benchlab.errors import HostUnreachable
from benchlab.labs.vm.launcher import LOGIN, open_launcher
from benchlab.paths import PACKAGE
from tests.vm.guests import attempt, boot_count, sh, wait_for_startup
from tests.vm.readback import read_tuning
from tests.vm.runs import assert_measured

pytestmark = pytest.mark.full

RUN = [str(PACKAGE.parent / "scripts/benchlab"), "run", "--rounds", "1", "--duration", "1s"]
RUN_SECONDS = 3600
# Less than a guest's build takes, so that only the heartbeat keeps a host from putting itself back.
SILENCE = 45
IMPATIENT = f"""from benchlab.runner import heartbeat
heartbeat.SILENCE_SECONDS, heartbeat.BEAT_SECONDS = {SILENCE}, 8
from benchlab.cli import main
main()"""
IMPATIENT_RUN = [sys.executable, "-c", IMPATIENT, "run", "--rounds", "1"]
EXPOSED = """baseline.tunings = { firewall = false, boot.mitigations = "off" }
common = { sysctl.vm.dirty_ratio = 80 }
load = { threads = 1, connections = 2 }
steps = [{ name = "backlog", tunings = { sysctl.net.core.somaxconn = 8192 } }]"""
FIREWALL = """echo 'table inet own { chain input { type filter hook input priority 0; }; }' \\
    >/etc/nftables.conf
systemctl enable --now nftables"""
IS_EXPOSED = "grep -q mitigations=off /proc/cmdline; nft list table inet own | grep -q dormant"
HAS_NO_WATCHDOG = """test -z "$(find /etc/systemd /run/systemd -name '*benchlab-watchdog*')"
test -z "$(systemctl list-units --all --no-legend 'benchlab-*')"
test -z "$(pgrep -f '/opt/benchlab watchdo[g]')"
"""


def run(argv, folder, **environment):
    done = subprocess.run(
        [*argv, "--out", folder / "run"],
        cwd=folder,
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=RUN_SECONDS,
    )
    print(done.stderr, done.stdout)
    assert done.returncode == 0
    return done


def test_run_on_vm(tmp_path):
    done = run([*RUN, "--on", "vm", "--baseline", "stock", "--steps", "noqueue"], tmp_path)

    assert "vm" in done.stderr.splitlines()[0]
    assert "mean nothing" in " ".join(done.stdout.split())
    assert_measured(tmp_path / "run", "vm")


def test_run_on_ssh_leaves_untouched_machines_as_they_were(tmp_path):
    with (
        open_launcher(print) as site,
        site.launch("server", "") as server,
        site.launch("client", "") as client,
    ):
        # In place of the user's ~/.ssh, which a test must neither read nor write.
        ssh = tmp_path / "ssh"
        ssh.write_text(
            f'#!/bin/sh\nexec {shlex.join([shutil.which("ssh"), *site.ssh_options])} "$@"'
        )
        ssh.chmod(0o755)
        for guest in (server, client):
            wait_for_startup(guest)
        before = [settled_state(guest) for guest in (server, client)]
        options = ["--on", "ssh", "--yes", "-c", f"server_host={LOGIN}@{server.address}"]
        options += ["-c", f"client_hosts={LOGIN}@{client.address}"]
        variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PYTHONPATH": str(PACKAGE.parent)}
        argv = [*IMPATIENT_RUN, "--duration", "1s", "--steps", "mitigations,netfilter", *options]

        done = run(site.namespace.enter(argv, network_only=True), tmp_path, **variables)

        assert "REBOOT" in done.stderr
        assert "has put itself back" not in done.stderr
        assert_measured(tmp_path / "run", "ssh")
        assert [settled_state(guest) for guest in (server, client)] == before
        assert boot_count(server) > 1
        assert boot_count(client) == 3
        assert "mitigations" not in sh(server, "cat /proc/cmdline")
        assert attempt(server, "pgrep tserve").status == 1
        for guest in (server, client):
            sh(guest, HAS_NO_WATCHDOG)

        # A second run is killed while the server has no firewall and no mitigations.
        sh(server, FIREWALL)
        before = [settled_state(guest) for guest in (server, client)]
        (tmp_path / "exposed.toml").write_text(EXPOSED)
        argv = [*IMPATIENT_RUN, "exposed.toml", "--duration", f"{2 * SILENCE}s", *options]
        with subprocess.Popen(
            site.namespace.enter(argv, network_only=True), cwd=tmp_path, env=os.environ | variables
        ) as operator:
            try:
                wait_until(server, IS_EXPOSED, lambda: operator.poll() is None)
                wait_until(client, "pgrep twrk", lambda: operator.poll() is None)
                time.sleep(SILENCE + 15)
                sh(server, IS_EXPOSED)
                assert operator.poll() is None
            finally:
                operator.kill()
        boots = boot_count(server)
        sh(server, IS_EXPOSED)
        assert settled_state(client) != before[1]

        for guest in (server, client):
            wait_until(guest, HAS_NO_WATCHDOG)
            wait_for_startup(guest)
        print(sh(server, "journalctl --unit benchlab-watchdog"))
        assert [settled_state(guest) for guest in (server, client)] == before
        assert (boot_count(server), boot_count(client)) == (boots + 1, 5)
        assert "mitigations" not in sh(server, "cat /proc/cmdline")
        assert "dormant" not in sh(server, "nft list table inet own")
        assert attempt(server, "pgrep tserve").status == 1


def wait_until(guest, script, is_possible=lambda: True):
    deadline = time.monotonic() + RUN_SECONDS / 2
    while True:
        with suppress(HostUnreachable):
            if attempt(guest, script).status == 0:
                return
        assert is_possible(), script
        assert time.monotonic() < deadline, script
        time.sleep(2)


def settled_state(guest):
    state = read_tuning(guest)
    del state["interrupt CPUs"]  # irqbalance moves them.
    return state
