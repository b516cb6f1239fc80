"""Turns a root folder into a disk that boots through GRUB, with no loop device."""

import struct
from pathlib import Path

from benchlab.labs.vm.recipe import DISK_LABEL
from benchlab.labs.vm.tools import run_tool

SECTOR = 512
PARTITION_START = 1 << 20
PARTITION_SIZE = 8 << 30
BOOT_CODE_SIZE = 440
PARTITION_TABLE_OFFSET = 446
BOOTABLE = 0x80
LINUX_PARTITION = 0x83
BOOT_SIGNATURE = b"\x55\xaa"

# The image's own GRUB, since its modules must match the core image and what update-grub writes.
MAKE_CORE_IMAGE = """
mkdir -p /boot/grub
cp -r /usr/lib/grub/i386-pc /boot/grub/
grub-mkimage -O i386-pc -p '(hd0,msdos1)/boot/grub' -o /boot/grub/i386-pc/core.img \
    biosdisk part_msdos ext2
"""


def write_disk(root: Path, disk: Path) -> None:
    run_tool("chroot", root, "sh", "-ec", MAKE_CORE_IMAGE)
    grub = root / "boot/grub/i386-pc"
    with disk.open("wb") as file:
        file.truncate(PARTITION_START + PARTITION_SIZE)
    run_tool(
        *("mke2fs", "-q", "-F", "-t", "ext4", "-L", DISK_LABEL, "-d", root),
        *("-E", f"offset={PARTITION_START},lazy_itable_init=0", disk, f"{PARTITION_SIZE >> 10}k"),
    )
    with disk.open("r+b") as file:
        # As shipped, boot.img loads the core image from the sectors that follow it.
        file.write(_boot_sector((grub / "boot.img").read_bytes()))
        file.write((grub / "core.img").read_bytes())


def _boot_sector(boot_code: bytes) -> bytes:
    partition = struct.pack(
        "<B3xB3xII", BOOTABLE, LINUX_PARTITION, PARTITION_START // SECTOR, PARTITION_SIZE // SECTOR
    )
    sector = boot_code[:BOOT_CODE_SIZE].ljust(PARTITION_TABLE_OFFSET, b"\0") + partition
    return sector.ljust(SECTOR - len(BOOT_SIGNATURE), b"\0") + BOOT_SIGNATURE
