"""What a guest image holds: Debian 13, set up like a cloud image."""

import hashlib
from dataclasses import dataclass, field

from benchlab.labs.vm.addresses import CLOUD_URL, DATA_ADDRESS, PREFIX_LENGTH, SUBNET, mac_address

SUITE = "trixie"
# Raise this when the same recipe starts to give a different image.
FORMAT = 1

SYSTEM = (
    *("linux-image-amd64", "initramfs-tools", "zstd", "grub2-common", "grub-pc-bin", "e2fsprogs"),
    *("systemd-sysv", "udev", "dbus", "libpam-systemd", "login", "kmod", "linux-sysctl-defaults"),
    *("cloud-init", "netplan.io", "openssh-server", "sudo", "netbase"),
    *("ca-certificates", "curl", "ethtool", "iproute2", "iputils-ping", "procps", "python3"),
    # Amazon Linux runs these two, and tunings act on them.
    *("auditd", "irqbalance"),
)
COMPILER = ("gcc", "make", "libc6-dev", "liburing-dev", "liblua5.4-dev", "libssl-dev", "zlib1g-dev")
TOOLS = ("htop", "nftables")
DOCKER = ("docker.io", "docker-cli")
FILE_SERVER = ("nginx",)
DPDK = ("libdpdk-dev", "pkgconf")

KERNEL_ARGUMENTS = "console=ttyS0,115200 quiet"
DISK_LABEL = "guest"

# In place before the kernel is installed, for a small initramfs that unpacks quickly.
EARLY_FILES = {
    "etc/initramfs-tools/conf.d/guest": "MODULES=list\nRESUME=none\n",
    "usr/share/initramfs-tools/modules.d/guest": "virtio_pci\nvirtio_blk\next4\n",
}

FILES = {
    "etc/fstab": f"LABEL={DISK_LABEL} / ext4 defaults 0 0\n",
    "etc/hostname": "guest\n",
    "etc/resolv.conf": "",
    "etc/apt/sources.list": f"deb [trusted=yes] {CLOUD_URL}/apt ./\n",
    "etc/default/grub": f"""\
GRUB_DEFAULT=0
GRUB_TIMEOUT=0
GRUB_TERMINAL=console
GRUB_DISABLE_RECOVERY=true
GRUB_CMDLINE_LINUX_DEFAULT=""
GRUB_CMDLINE_LINUX="{KERNEL_ARGUMENTS}"
""",
    # Only for the first boot: update-grub in the guest replaces it.
    "boot/grub/grub.cfg": f"""\
linux /vmlinuz root=LABEL={DISK_LABEL} ro {KERNEL_ARGUMENTS}
initrd /initrd.img
boot
""",
    "etc/cloud/cloud.cfg.d/01_guest.cfg": """\
datasource_list: [NoCloud, None]
manage_etc_hosts: true
# Each of these spares an emulated CPU some seconds of every first boot.
growpart: {mode: "off"}
resize_rootfs: false
locale: false
ssh_genkeytypes: [ed25519]
ssh_quiet_keygen: true
ssh: {emit_keys_to_console: false}
no_ssh_fingerprints: true
""",
    # Masks a generator that looks for a vsock, and complains at every reload that there is none.
    "etc/systemd/system-generators/systemd-ssh-generator": "",
    # A busy emulator can take longer than the usual 90 s to start a unit.
    "etc/systemd/system.conf.d/guest.conf": """\
[Manager]
DefaultTimeoutStartSec=600
DefaultDeviceTimeoutSec=600
""",
}

DATA_NIC_FILES = {
    # As an EC2 host sets up a second interface: only what comes from its address leaves by it.
    "etc/systemd/network/70-data.network": f"""\
[Match]
MACAddress={mac_address(DATA_ADDRESS)}
[Link]
RequiredForOnline=no
[Address]
Address={DATA_ADDRESS}/{PREFIX_LENGTH}
RouteMetric=200
[Route]
Destination={SUBNET}
Table=101
[RoutingPolicyRule]
From={DATA_ADDRESS}
Table=101
""",
    # A VPC knows which interface has an address. On a bridge, each would answer for both.
    "etc/sysctl.d/70-data.conf": """\
net.ipv4.conf.all.arp_ignore = 1
net.ipv4.conf.all.arp_announce = 2
""",
}

ENABLED_UNITS = ("systemd-networkd.service",)
MASKED_UNITS = (
    *("dpkg-db-backup.timer", "e2scrub_all.timer", "e2scrub_reap.service", "fstrim.timer"),
    *("getty-static.service", "getty@.service", "serial-getty@.service", "grub-common.service"),
)


@dataclass(frozen=True)
class Recipe:
    installed: tuple[str, ...]
    offered: tuple[str, ...]
    """The packages in the lab's apt repository, which also holds all that they need."""
    more_files: dict[str, str] = field(default_factory=dict, repr=False)
    keeps_root: bool = field(default=False, repr=False)
    """The image's root is also kept as a folder, to build servers in."""

    @property
    def files(self) -> dict[str, str]:
        return FILES | self.more_files

    @property
    def key(self) -> str:
        parts = (FORMAT, SUITE, self, EARLY_FILES, self.files, ENABLED_UNITS, MASKED_UNITS)
        digest = hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
        return f"{digest}-build-root" if self.keeps_root else digest


# Unpacking a compiler takes an emulated guest minutes.
DEFAULT = Recipe(
    installed=(*SYSTEM, *COMPILER, "linux-perf"), offered=(*TOOLS, *DOCKER, *FILE_SERVER)
)
BYPASS = Recipe(
    installed=(*DEFAULT.installed, *DPDK, "wrk"),
    offered=(*TOOLS, *FILE_SERVER),
    more_files=DATA_NIC_FILES,
    keeps_root=True,
)
