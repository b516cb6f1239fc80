"""The `ssh` lab: two of the user's own machines."""

import ipaddress
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from benchlab.errors import BadInput, BenchlabError
from benchlab.labs.seam import Lab, Progress
from benchlab.labs.ssh_host import SshHost, connect
from benchlab.settings import Settings

BOOT_ID = "/proc/sys/kernel/random/boot_id"


@contextmanager
def open_lab(settings: Settings, progress: Progress) -> Iterator[Lab]:
    if not settings.server_host or len(settings.client_hosts) != 1:
        raise BadInput(
            "The ssh lab needs server_host and exactly one of client_hosts.\n"
            "Set them in lab.toml, or pass -c server_host=USER@HOST -c client_hosts=USER@HOST."
        )
    if not shutil.which("ssh"):
        raise BenchlabError("There is no ssh command here. Install OpenSSH's client.")
    server_host, (client_host,) = settings.server_host, settings.client_hosts
    progress(f"Connecting to {server_host} and {client_host}")
    with connect(server_host, server_host) as server, connect(client_host, client_host) as client:
        if _boot_id(server) == _boot_id(client):
            raise BadInput(
                f"{server_host} and {client_host} share one kernel, so tuning one tunes both.\n"
                "Name two machines, or use --on local."
            )
        yield Lab(
            kind="ssh",
            description=f"server {server_host}, client {client_host}",
            server=server,
            client=client,
            server_address=_address(server),
            borrowed=True,
        )


def _boot_id(host: SshHost) -> str:
    done = host.run(["cat", BOOT_ID], timeout=60)
    if done.status:
        raise BenchlabError(
            f"Could not run a command as root on {host.name}: {' '.join(done.stderr.split())}\n"
            "It must be Linux, with a login that is root or may use sudo with no password."
        )
    return done.stdout.split()[-1]


def _address(server: SshHost) -> str:
    """The one that SSH arrived at, which picks the interface to test; otherwise the first."""
    arrival = server.login_shell('echo "$SSH_CONNECTION"').split()[-2:-1]
    for text in [*arrival, *server.login_shell("hostname -I").split()]:
        address = ipaddress.ip_address(text)
        if address.version == 4 and not address.is_loopback:
            return text
    raise BenchlabError(f"{server.name} has no IPv4 address. Give it one that the client reaches.")
