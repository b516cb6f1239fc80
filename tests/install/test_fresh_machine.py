"""The README's commands in a minimal Debian that has only git, Python and Node."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from benchlab.labs.vm.build_host import NETWORK_FILES, PROXIES
from benchlab.labs.vm.image import CONTAINED
from benchlab.paths import PROJECT
from benchlab.system_packages import require
from tests.benchlab.cli.test_run import SHORT
from tests.emulator.offline import fake_account

pytestmark = pytest.mark.full

PACKAGES = "ca-certificates,git,python3,nodejs,npm"
# Not chroot, under which the kernel refuses user namespaces.
ENTER = """
root=$1
shift
mount --bind "$root" "$root"
cd "$root"
mount --rbind /dev dev
mount --rbind /sys sys
mount -t proc proc proc
pivot_root . mnt
umount -l /mnt
exec "$@"
"""
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


@dataclass
class Machine:
    root: Path
    user: str

    def attempt(self, script, user=None, **variables):
        variables |= {key: value for key, value in os.environ.items() if key.lower() in PROXIES}
        variables |= {"NODE_EXTRA_CA_CERTS": CERTIFICATES, "PIP_CERT": CERTIFICATES}
        exports = shlex.join(f"{key}={value}" for key, value in variables.items())
        login = ["/usr/bin/su", "-", user or self.user, "-c", f"export {exports}\n{script}"]
        argv = [*CONTAINED, "sh", "-ec", ENTER, "sh", self.root, *login]
        return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    def run(self, script, user=None, **variables):
        done = self.attempt(script, user, **variables)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def follow(self, script):
        """Runs each command that a refusal gives for sudo, and tries again. Returns them."""
        advice = []
        while (done := self.attempt(script)).returncode:
            given = re.search(r"Run: (sudo .*)", done.stderr)
            assert given, done.stderr
            assert given[1] not in advice
            advice.append(given[1])
            self.run(given[1].replace("sudo ", ""), "root")
        return advice


@pytest.fixture(scope="session")
def machines(tmp_path_factory):
    """Each has done all that needs a registry, and noted the advice that it was given."""
    require({"mmdebstrap": "mmdebstrap"})
    folder = tmp_path_factory.mktemp("fresh")
    base = folder / "root"
    make = ["mmdebstrap", "--mode=root", "--variant=minbase", f"--include={PACKAGES}"]
    subprocess.run([*CONTAINED, *make, "trixie", base], check=True)
    for name in NETWORK_FILES:
        (base / name).unlink(missing_ok=True)
        shutil.copyfile(Path("/", name), base / name)
    subprocess.run(
        ["git", "bundle", "create", base / "srv/source", "HEAD"], cwd=PROJECT, check=True
    )
    subprocess.run(["cp", "-a", base, folder / "ordinary"], check=True)

    found = {user: Machine(folder / user, user) for user in ("root", "ordinary")}
    found["ordinary"].run("useradd --create-home ordinary", "root")
    advice = {}
    for user, machine in found.items():
        assert machine.attempt("command -v gcc || command -v ip").returncode
        machine.run("git clone /srv/source benchlab && cd benchlab && npm ci")
        # Whether a hypervisor stalls this machine is not up to the test.
        steady = "PYTHONPATH=$PWD/tests/steady"
        command = f"cd benchlab && {steady} scripts/benchlab run --out out {shlex.join(SHORT)}"
        advice[user] = machine.follow(command)
    yield found, advice
    shutil.rmtree(folder)


def test_root_is_asked_for_nothing_and_a_user_only_for_packages(machines):
    found, advice = machines
    assert advice["root"] == []
    assert ["python3-venv" in advice["ordinary"][0], "gcc" in advice["ordinary"][1]] == [True] * 2
    assert len(advice["ordinary"]) == 2
    for machine in found.values():
        assert machine.run("grep -c '\"valid\": true' benchlab/out/trials.jsonl") == "4\n"


@pytest.mark.parametrize("user", ["root", "ordinary"])
def test_plain_cdk_deploys_and_destroys(machines, account, user):
    machine = machines[0][user]

    def cdk(arguments):
        machine.run(f"cd benchlab && npx cdk {arguments}", **fake_account(Path("/tmp", user)))

    cdk("bootstrap")
    empty = account.inventory()
    cdk("deploy --require-approval=never")
    assert len(account.deadlines()) == 1
    cdk("destroy --force")
    assert account.inventory() == empty
