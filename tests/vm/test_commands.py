"""The real `scripts/benchlab run`, on the labs that need whole machines."""

import os
import shlex
import shutil
import subprocess

import pytest

from benchlab.labs.vm.site import LOGIN, open_site
from benchlab.paths import PACKAGE
from tests.vm.guests import attempt, boot_count, sh, wait_for_startup
from tests.vm.readback import read_tuning
from tests.vm.runs import assert_measured

pytestmark = pytest.mark.full

RUN = [str(PACKAGE.parent / "scripts/benchlab"), "run", "--rounds", "1", "--duration", "1s"]
RUN_SECONDS = 3600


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
        open_site(print) as site,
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
        argv = [*RUN, "--on", "ssh", "--yes", "--steps", "mitigations,netfilter"]
        argv += ["-c", f"server_host={LOGIN}@{server.address}"]
        argv += ["-c", f"client_hosts={LOGIN}@{client.address}"]

        done = run(
            site.namespace.enter(argv, network_only=True),
            tmp_path,
            PATH=f"{tmp_path}:{os.environ['PATH']}",
        )

        assert "REBOOT" in done.stderr
        assert_measured(tmp_path / "run", "ssh")
        assert [settled_state(guest) for guest in (server, client)] == before
        assert boot_count(server) > 1
        assert boot_count(client) == 1
        assert "mitigations" not in sh(server, "cat /proc/cmdline")
        assert attempt(server, "pgrep tserve").status == 1


def settled_state(guest):
    state = read_tuning(guest)
    del state["interrupt CPUs"]  # irqbalance moves them.
    return state
