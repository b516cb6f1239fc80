"""The exports for other programs, given to the real ones in a guest that has no agent yet."""

import json
import shlex
from dataclasses import replace

import pytest

from benchlab.bundle import build_bundle
from benchlab.experiments import load_experiment
from benchlab.export.cloud_init import cloud_init_files
from benchlab.export.selection import Selection
from benchlab.export.shell import shell_files
from benchlab.export.tuned import tuned_files
from benchlab.labs.vm.launcher import open_launcher
from benchlab.labs.vm.recipe import SYSTEM, TOOLS, Recipe
from tests.benchlab.export.test_script import differing
from tests.benchlab.labs.test_local_spreading import DRIVER
from tests.benchlab.made_up import host_like
from tests.vm.expected import EXTREME, STOCK
from tests.vm.guests import attempt, boot_count, sh, wait_for_console, wait_for_startup
from tests.vm.readback import assert_tuned

pytestmark = pytest.mark.full

WITH_TUNED = Recipe(installed=SYSTEM, offered=(*TOOLS, "tuned"))
GUEST = {"os": "Debian", "cores": ["0", "1"], "interface": {"queues": 2}}
# virtio has no interrupt moderation, so a run would have left that out.
MEASURED = load_experiment("http").tuning_set("extreme").without(["adaptive-rx", "tx-usecs"])
SELECTION = Selection("extreme", MEASURED.tunings, host_like(GUEST), {}, ["For a test."])
# The guest boots with these too, which spares the test of them a reboot.
REAL = {"boot.nokaslr": True, "boot.processor.max_cstate": "1", "boot.iommu.strict": "1"}
MISTAKEN = {"boot.mitigatons": "off", "boot.rcutree.kthread_prio": "high"}
LONG_NOTES = ["These notes are so long that the script has to be compressed."] * 60
HOME = "/opt/benchlab"


@pytest.fixture(scope="module")
def guest():
    selection = replace(SELECTION, tunings=MEASURED.tunings | REAL | MISTAKEN, notes=LONG_NOTES)
    user_data = cloud_init_files(selection)["user-data"]
    assert "gz+b64" in user_data
    with open_launcher(print, WITH_TUNED) as site, site.launch("server", user_data) as guest:
        # By the console, since the first boot may end in the middle of any command.
        wait_for_console(guest, "reboot: Restarting")
        wait_for_startup(guest)
        assert "mitigations=off" in sh(guest, "cat /proc/cmdline"), guest.console()
        assert boot_count(guest) == 2
        yield guest


def test_the_agent_takes_only_the_parameters_that_the_kernel_knows(guest):
    sh(guest, f"mkdir -p {HOME}/src {HOME}/state")
    guest.host.put(f"{HOME}/bundle.tar.gz", build_bundle().content)
    guest.host.put(f"{HOME}/src/drive.py", DRIVER.read_bytes())
    guest.host.put(f"{HOME}/state/host.json", b'{"role": "server", "server_address": ""}')
    sh(guest, f"tar -xzf {HOME}/bundle.tar.gz -C {HOME}/src")

    wanted = REAL | MISTAKEN | {"boot.mitigations": "off", "boot.ipv6.disabel": "1"}
    wanted |= load_experiment("frameworks").steps[0].tunings | {"boot.nf_conntrack.acct": "1"}
    drive = ["python3", f"{HOME}/src/drive.py", HOME]
    outcomes = json.loads(sh(guest, shlex.join([*drive, json.dumps(wanted)])))["outcomes"]
    sh(guest, shlex.join([*drive, "{}"]))

    print(outcomes)
    assert {name: outcome.partition(":")[0] for name, outcome in outcomes.items()} == {
        **dict.fromkeys([*REAL, "boot.mitigations"], "already"),
        **dict.fromkeys([*MISTAKEN, "boot.ipv6.disabel"], "failed"),
        **dict.fromkeys(["boot.ipv6.disable", "boot.nf_conntrack.acct"], "needs-reboot"),
        "boot.selinux": "unsupported",
    }
    assert "does not know mitigatons=off" in outcomes["boot.mitigatons"]


def test_cloud_init_tunes_every_boot_and_can_be_undone(guest):
    assert_tuned(guest, EXTREME)
    verified = attempt(guest, "/usr/local/sbin/benchlab-tuning verify")
    assert differing(verified) == {"boot.mitigatons"}

    sh(guest, "systemctl disable benchlab-tuning; /usr/local/sbin/benchlab-tuning undo")
    assert_tuned(guest, STOCK)
    guest.host.put("/root/tune.sh", shell_files(SELECTION)["tune.sh"].encode())
    undone = {"audit-skips-tasks", "irqbalance", "qdisc", "gro", "sysctl.net.core.busy_poll"}
    assert undone <= differing(attempt(guest, "sh /root/tune.sh verify"))


def test_tuned_applies_the_profile_and_takes_it_back(guest):
    sh(guest, "DEBIAN_FRONTEND=noninteractive apt-get install -y tuned", timeout=1800)
    sh(guest, "tuned-adm off; mkdir -p /etc/tuned/profiles/mine")
    for name, text in tuned_files(SELECTION).items():
        guest.host.put(f"/etc/tuned/profiles/mine/{name}", text.encode())

    sh(guest, "chmod +x /etc/tuned/profiles/mine/script.sh; tuned-adm profile mine")
    # tuned gives the boot loader its parameters in a variable.
    assert_tuned(guest, {name: value for name, value in EXTREME.items() if name != "next boot"})
    assert "mitigations=off" in sh(guest, "cat /etc/tuned/bootcmdline")
    sh(guest, "tuned-adm verify || { cat /var/log/tuned/tuned.log; false; }")
    sh(guest, "auditctl -d never,task")
    assert attempt(guest, "tuned-adm verify").status != 0
    sh(guest, "auditctl -A never,task")

    sh(guest, "tuned-adm off")
    assert_tuned(guest, STOCK)
