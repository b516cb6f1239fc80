"""The template's Amazon Linux user data, in a Debian guest with stand-ins for dnf and grubby."""

import pytest

from benchlab.export.selection import Selection
from benchlab.export.shell import shell_files
from benchlab.labs.vm.launcher import open_launcher
from benchlab.labs.vm.readiness import wait_until_ready
from tests.benchlab.made_up import host_like
from tests.stacks.synthesis import synthesize
from tests.vm import deployed, ssm_package
from tests.vm.guests import attempt, boot_count, run_user_data, sh, stand_in, wait_for_startup

pytestmark = pytest.mark.full

# The image's own SSM agent is there, and perf and tc are not.
DISGUISE = """
rm /etc/os-release
printf 'NAME="Amazon Linux"\nID="amzn"\nID_LIKE="fedora"\nVERSION_ID="2023"\n' >/etc/os-release
systemctl enable amazon-ssm-agent
mkdir /opt/hidden
mv /usr/bin/apt-get /usr/bin/perf /usr/sbin/tc /usr/sbin/update-grub /opt/hidden
/opt/hidden/apt-get update
"""
# Its first call meets the lock that the SSM agent's own update holds on a first boot.
DNF = """
echo "dnf $*" >>/var/log/stand-ins
if mkdir /var/tmp/lock-was-held 2>/dev/null; then
    echo "RPM: error: can't create transaction lock on /var/lib/rpm/.rpm.lock" >&2
    exit 1
fi
case " $* " in
*" --setopt=strict=0 "*) ;;
*" sockperf "*) echo "Error: Unable to find a match: sockperf" >&2; exit 1 ;;
esac
for word; do
    case $word in
    install | -* | sockperf) ;;
    nftables) /opt/hidden/apt-get install -y nftables ;;
    iproute-tc) cp /opt/hidden/tc /usr/sbin ;;
    perf6.12) cp /opt/hidden/perf /usr/bin ;;
    sysstat) ln -s true /usr/bin/mpstat ;;
    bpftrace | htop | iperf3 | stress-ng) ln -s true "/usr/bin/$word" ;;
    *) echo "Error: Unable to find a match: $word" >&2; exit 1 ;;
    esac
done
"""
GRUBBY = r"""
echo "grubby $*" >>/var/log/stand-ins
case $* in
--info=DEFAULT) sed -n 's|^linux /vmlinuz \(.*\)|args="\1"|p' /boot/grub/grub.cfg ;;
"--update-kernel=ALL --args="*) sed -i "/^linux /s/\$/ ${2#--args=}/" /boot/grub/grub.cfg ;;
"--update-kernel=ALL --remove-args="*) sed -i "/^linux /s/ ${2#*=}[^ ]*//" /boot/grub/grub.cfg ;;
*) echo "grubby: unexpected arguments" >&2; exit 1 ;;
esac
"""


def test_it_installs_with_dnf_and_sets_kernel_arguments_with_grubby():
    stack = synthesize(os="al2023")
    user_data = deployed.user_data_of(stack, "server")
    with open_launcher(print) as site, site.launch("server", "") as guest:
        site.cloud.objects[deployed.bundle_path(user_data)] = stack.bundle.read_bytes()
        wait_for_startup(guest)
        guest.host.put("/etc/systemd/system/amazon-ssm-agent.service", ssm_package.UNIT.encode())
        sh(guest, DISGUISE)
        stand_in(guest, "dnf", DNF)
        stand_in(guest, "grubby", GRUBBY)

        run_user_data(guest, user_data)
        wait_until_ready(site.cloud, [guest], print)
        wait_for_startup(guest)

        assert [signal.status for signal in site.cloud.signals] == ["SUCCESS"]
        assert boot_count(guest) == 2
        assert "mitigations=off" in sh(guest, "cat /proc/cmdline").split()
        calls = sh(guest, "cat /var/log/stand-ins").splitlines()
        assert calls[0] == calls[1], "the install that met the lock is tried again"
        assert {"iproute-tc", "nftables"} <= set(calls[0].split())
        assert calls.count("grubby --update-kernel=ALL --args=mitigations=off") == 1
        assert not [call for call in calls if "curl" in call or "ssm" in call]
        sh(guest, "perf --version")
        assert "Not available here: sockperf\n" in sh(guest, "cat /var/log/benchlab.log")
        assert attempt(guest, "ls /etc/default/grub.d/*benchlab*").status != 0

        before = sh(guest, "grubby --info=DEFAULT")
        selection = Selection("x", {"boot.nosmt": True}, host_like({}), {}, [])
        guest.host.put("/root/tune.sh", shell_files(selection)["tune.sh"].encode())
        assert sh(guest, "sh /root/tune.sh >&2; grubby --info=DEFAULT").endswith(' nosmt"')
        assert sh(guest, "sh /root/tune.sh undo; grubby --info=DEFAULT") == before
