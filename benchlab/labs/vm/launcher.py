"""Launches guests on a private network, with a stand-in cloud and a login key."""

import os
import platform
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from benchlab import system_packages
from benchlab.errors import BenchlabError
from benchlab.labs import ssh_host
from benchlab.labs.namespace import Namespace, open_namespace
from benchlab.labs.vm import network, qemu
from benchlab.labs.vm.addresses import DATA_ADDRESS, GUEST_ADDRESSES, mac_address
from benchlab.labs.vm.cloud import Cloud
from benchlab.labs.vm.cloud_server import serving
from benchlab.labs.vm.guest import Guest
from benchlab.labs.vm.image import Image, cached_image
from benchlab.labs.vm.recipe import DEFAULT, Recipe
from benchlab.labs.vm.seed import write_seed
from benchlab.labs.vm.tools import run_tool
from benchlab.paths import own_command_as_root
from benchlab.seam import Progress

LOGIN = "debian"
TOOLS = {
    qemu.QEMU: "qemu-system-x86",
    "genisoimage": "genisoimage",
    "ip": "iproute2",
    "qemu-img": "qemu-utils",
    "ssh": "openssh-client",
}


@dataclass(frozen=True)
class GuestLauncher:
    image: Image
    namespace: Namespace
    cloud: Cloud
    folder: Path

    @property
    def key(self) -> Path:
        return self.folder / "key"

    @property
    def ssh_options(self) -> list[str]:
        # Host keys are new at each launch, and nothing else is on this network.
        return [
            *("-F", "none", "-i", str(self.key), "-oIdentitiesOnly=yes", "-oLogLevel=ERROR"),
            *("-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null"),
            # A busy emulator can be silent for longer than a real host.
            *("-oConnectTimeout=60", "-oServerAliveCountMax=12"),
        ]

    @contextmanager
    def launch(
        self,
        role: str,
        user_data: str,
        nic: qemu.NicModel = qemu.VIRTIO,
        devices: Sequence[str] = (),
        *,
        data_nic: bool = False,
    ) -> Iterator[Guest]:
        """Starts a guest on a fresh disk, and does not wait for it to boot.

        `devices` are more of QEMU's options. `data_nic` adds a second NIC, and a CPU fit for DPDK.
        """
        address = GUEST_ADDRESSES[role]
        folder = Path(mkdtemp(prefix=role, dir=self.folder))
        public_key = self.key.with_suffix(".pub").read_text().strip()
        seed = write_seed(folder, role, address, public_key, user_data)
        console, log = folder / "console.log", folder / "qemu.log"
        console.touch()
        nics = [(role, nic, address)]
        if data_nic:
            nics.append(("data", qemu.VIRTIO, DATA_ADDRESS))
        self.cloud.interfaces[address] = [own_address for _, _, own_address in nics]
        features = qemu.DPDK_FEATURES if data_nic else ()
        options = qemu.machine_options(seed=seed, console=console, features=features)
        ssh = self.namespace.enter(["ssh", *self.ssh_options])
        with ExitStack() as held:
            for tap, model, own_address in nics:
                held.enter_context(network.tap(self.namespace, tap, multi_queue=model.queues > 1))
                options += qemu.nic_options(model, tap=tap, mac_address=mac_address(own_address))
            options += devices
            process = held.enter_context(
                qemu.running(
                    self.namespace, options, disk=self.image.disk, console=console, log=log
                )
            )
            host = held.enter_context(ssh_host.connect(role, f"{LOGIN}@{address}", ssh))
            yield Guest(role, address, host, process, console, log)


@contextmanager
def open_launcher(progress: Progress, recipe: Recipe = DEFAULT) -> Iterator[GuestLauncher]:
    _check_machine()
    system_packages.require(TOOLS)
    image = cached_image(recipe, progress)
    with TemporaryDirectory(prefix="benchlab-vm-") as folder, open_namespace() as namespace:
        launcher = GuestLauncher(image, namespace, Cloud(image.repository), Path(folder))
        run_tool(
            "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "benchlab", "-f", launcher.key
        )
        network.make_bridge(namespace)
        with serving(launcher.cloud, network.cloud_listener(namespace)):
            yield launcher


def _check_machine() -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise BenchlabError(
            "The vm lab needs an x86-64 Linux machine.\nUse --on local, --on ssh or --on aws."
        )
    if os.geteuid():
        raise BenchlabError(
            "The vm lab needs root, to build its image and to make its taps.\n"
            f"Start it as {own_command_as_root()}, or use --on local."
        )
