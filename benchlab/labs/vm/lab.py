"""Boots a server and a client, and gives them as a lab."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from benchlab import user_data
from benchlab.bundle import Bundle, build_bundle
from benchlab.errors import BadInput
from benchlab.labs.vm import qemu
from benchlab.labs.vm.addresses import CLOUD_URL, DATA_ADDRESS, GUEST_ADDRESSES
from benchlab.labs.vm.build_host import build_host_for
from benchlab.labs.vm.cloud import BUCKET_PATH, REGION, SIGNAL_PATH
from benchlab.labs.vm.guest import Guest
from benchlab.labs.vm.launcher import GuestLauncher, open_launcher
from benchlab.labs.vm.readiness import READY_SECONDS, wait_until_ready
from benchlab.labs.vm.recipe import BYPASS, DEFAULT
from benchlab.seam import DataPath, Lab, Progress
from benchlab.settings import Settings

BUNDLE_PATH = f"{BUCKET_PATH}bundle.tar.gz"
# On a busy machine a guest can go seconds with no CPU, which is not the server's fault.
REPLY_TIMEOUT_SECONDS = 30


@contextmanager
def open_lab(settings: Settings, progress: Progress) -> Iterator[Lab]:
    if settings.clients > 1:
        raise BadInput(
            f"The vm lab has one client, and clients is {settings.clients}.\n"
            "Pass -c clients=1, or use --on local, ssh or aws."
        )
    bundle = build_bundle()
    server_data = user_data.render(boot_variables("server", settings.tuning, bundle))
    client_data = user_data.render(boot_variables("client", "client", bundle))
    bypass = settings.has_data_interface
    with open_launcher(progress, BYPASS if bypass else DEFAULT) as launcher:
        launcher.cloud.objects[BUNDLE_PATH] = bundle.content
        with (
            launcher.launch("server", server_data, data_nic=bypass) as server,
            launcher.launch("client", client_data) as client,
        ):
            wait_until_ready(launcher.cloud, [server, client], progress)
            yield bypass_lab_of(launcher, server, client) if bypass else lab_of(server, client)


def boot_variables(role: str, tuning: str, bundle: Bundle) -> user_data.BootVariables:
    return user_data.BootVariables(
        lab="vm",
        host=role,
        role=role,
        tuning=tuning,
        server_address="" if role == "server" else GUEST_ADDRESSES["server"],
        region=REGION,
        bundle_url=CLOUD_URL + BUNDLE_PATH,
        bundle_sha256=bundle.sha256,
        signal_url=CLOUD_URL + SIGNAL_PATH + role,
        ready_seconds=str(READY_SECONDS),
        metadata_url=CLOUD_URL,
        ssm_agent_url="",
    )


def lab_of(server: Guest, client: Guest) -> Lab:
    accelerator = "KVM" if qemu.has_kvm() else "emulated CPUs"
    return Lab(
        kind="vm",
        description=f"two Debian 13 guests of {qemu.CPUS} vCPUs under QEMU ({accelerator})",
        server=server.host,
        client=client.host,
        server_address=server.address,
        caveat="Rates on emulated hardware mean nothing: this lab shows only that each step works.",
        reply_timeout_seconds=REPLY_TIMEOUT_SECONDS,
    )


def bypass_lab_of(launcher: GuestLauncher, server: Guest, client: Guest) -> Lab:
    """The launcher must have the image BYPASS, and the server a data NIC."""
    return replace(
        lab_of(server, client),
        data_path=DataPath(DATA_ADDRESS),
        build_host=build_host_for(server.host, launcher.image.build_root),
    )
