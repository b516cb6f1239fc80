"""One QEMU process, and the machine that it emulates."""

import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchlab.labs.namespace import Namespace

QEMU = "qemu-system-x86_64"
CPUS = 2
MEMORY_MIB = 1536
QUIT_SECONDS = 30


@dataclass(frozen=True)
class NicModel:
    device: str
    queues: int


# An interrupt for each direction of each queue, one for control and one for configuration.
VIRTIO = NicModel(f"virtio-net-pci,mq=on,vectors={2 * CPUS + 2}", queues=CPUS)


def has_kvm() -> bool:
    # Some machines show a /dev/kvm that their CPU cannot back.
    cpu_flags = set(Path("/proc/cpuinfo").read_text().split())
    return bool(cpu_flags & {"svm", "vmx"}) and os.access("/dev/kvm", os.R_OK | os.W_OK)


def machine_options(*, disk: Path, seed: Path, console: Path) -> list[str]:
    # Not an Intel model: the kernel would isolate its page tables, which is slow to emulate.
    # No cmpxchg16b: QEMU 7.2 can leave garbage in EFLAGS after it, and the guest panics.
    accelerator, cpu = ("kvm", "host") if has_kvm() else ("tcg,thread=multi", "qemu64,-cx16")
    return [
        *("-machine", "pc", "-accel", accelerator, "-cpu", cpu),
        *("-smp", str(CPUS), "-m", str(MEMORY_MIB), "-device", "virtio-rng-pci"),
        # Writes go to a file with no name, which lasts through reboots and goes with QEMU.
        *("-drive", f"file={_escaped(disk)},format=raw,if=virtio,snapshot=on"),
        *("-drive", f"file={_escaped(seed)},format=raw,if=virtio,readonly=on"),
        *("-chardev", f"file,id=console,path={_escaped(console)}", "-serial", "chardev:console"),
    ]


def nic_options(model: NicModel, *, tap: str, mac_address: str) -> list[str]:
    backend = f"tap,id=lab,ifname={tap},queues={model.queues},script=no,downscript=no,vhost=off"
    return ["-netdev", backend, "-device", f"{model.device},netdev=lab,mac={mac_address},romfile="]


@contextmanager
def running(
    namespace: Namespace, options: Sequence[str], log: Path
) -> Iterator[subprocess.Popen[bytes]]:
    headless = ["-nodefaults", "-display", "none", "-monitor", "stdio"]
    with log.open("wb") as errors:
        process = subprocess.Popen(
            namespace.enter([QEMU, *headless, *options]),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        try:
            process.communicate(b"quit\n", timeout=QUIT_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _escaped(path: Path) -> str:
    return str(path).replace(",", ",,")
