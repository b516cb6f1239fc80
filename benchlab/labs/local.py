"""The `local` lab: network namespaces on this machine, joined by a veth pair or a bridge."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

from benchlab.errors import BenchlabError
from benchlab.labs.namespace import Namespace, open_namespace
from benchlab.labs.process_host import ProcessHost
from benchlab.labs.this_machine import ThisMachine
from benchlab.labs.turns import taking_turns
from benchlab.paths import USERDATA, cache_folder
from benchlab.roles import client_names
from benchlab.seam import BuildHost, DataPath, Lab, Progress
from benchlab.system_packages import require, require_lab_packages

# From the range that is reserved for benchmarks.
NETWORK = "198.18.0"
SERVER_ADDRESS = f"{NETWORK}.1"
# Each namespace mounts its own memory file system here, so no file outlasts it.
SCRATCH = "/dev/shm"
# Where br_netfilter is loaded, it would charge each packet for a firewall that no host has.
# The setting is the namespace's own.
MAKE_BRIDGE = """
ip link add switch type bridge
ip link set switch up
filtering=/proc/sys/net/bridge/bridge-nf-call-iptables
[ ! -w $filtering ] || echo 0 >$filtering
"""


class NamespaceHost(ProcessHost):
    def __init__(self, name: str, namespace: Namespace) -> None:
        self.name = name
        self._namespace = namespace

    def command_line(self, argv: Sequence[str]) -> list[str]:
        return self._namespace.enter(ThisMachine().command_line(argv))


@contextmanager
def linked_namespaces(clients: int = 1) -> Iterator[tuple[Namespace, ...]]:
    """The server's, then the clients'. Each has one interface, a veth named lab0."""
    with ExitStack() as opened:
        server = opened.enter_context(open_namespace())
        hosts = [server, *(opened.enter_context(open_namespace(server)) for _ in range(clients))]
        if clients == 1:
            _link(server, "lab0", hosts[1])
        else:
            # Apart from the server, whose tunings and counters need an interface with queues.
            switch = opened.enter_context(open_namespace(server))
            switch.run(MAKE_BRIDGE)
            for number, host in enumerate(hosts):
                _link(switch, f"port{number}", host)
                switch.run(f"ip link set port{number} master switch up")
        for number, host in enumerate(hosts, 1):
            host.run(
                f"ip address add {NETWORK}.{number}/24 dev lab0; ip link set lab0 up\n"
                f"mount -t tmpfs benchlab {SCRATCH}"
            )
        yield tuple(hosts)


def _link(near: Namespace, name: str, far: Namespace) -> None:
    queues = len(os.sched_getaffinity(0))
    shape = f"numtxqueues {queues} numrxqueues {queues}"
    near.run(
        f"ip link add {name} {shape} type veth peer name lab0 {shape} netns {far.pid}",
        network_only=True,
    )


def _cpus_by_role() -> dict[str, list[int]] | None:
    """Give each side half of the cores. Two threads of one core would slow each other."""
    allowed = sorted(os.sched_getaffinity(0))
    cores: dict[str, list[int]] = {}
    for cpu in allowed:
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        cores.setdefault(siblings.read_text() if siblings.exists() else str(cpu), []).append(cpu)
    units = list(cores.values()) if len(cores) > 1 else [[cpu] for cpu in allowed]
    server = sorted(cpu for unit in units[: len(units) // 2] for cpu in unit)
    return {"server": server, "client": sorted({*allowed} - {*server})} if server else None


@contextmanager
def open_lab(progress: Progress, clients: int = 1, *, alone: bool = False) -> Iterator[Lab]:
    """With `alone`, it first waits for any other run on this machine to end."""
    if sys.platform != "linux":
        raise BenchlabError("The local lab needs Linux's namespaces. Use --on aws or --on ssh.")
    with taking_turns(progress) if alone else nullcontext(), _lab(progress, clients) as lab:
        yield lab


@contextmanager
def _lab(progress: Progress, clients: int) -> Iterator[Lab]:
    progress("Checking system packages")
    notices = require_lab_packages()
    if not shutil.which("nsenter"):
        require({"nsenter": "util-linux"})
    for notice in notices:
        progress(notice)
    with linked_namespaces(clients) as (server, *others):
        # A namespace has no route to a registry, and its files do not last.
        cache, home = cache_folder().absolute(), f"{SCRATCH}/benchlab"
        server.run(f"mkdir -m 755 {home}; ln -s {shlex.quote(str(cache / 'servers'))} {home}")
        client, *more_clients = (
            NamespaceHost(f"the {name} namespace", namespace)
            for name, namespace in zip(client_names(clients), others, strict=True)
        )
        yield Lab(
            kind="local",
            description=f"a server and {clients} clients, in network namespaces on this machine"
            if more_clients
            else "two network namespaces on this machine",
            server=NamespaceHost("the server namespace", server),
            client=client,
            more_clients=more_clients,
            server_address=SERVER_ADDRESS,
            home=home,
            build_host=BuildHost(ThisMachine(), str(cache), str(USERDATA)),
            # Behind a bridge, a client cannot choose the server's queue.
            data_path=None if more_clients else DataPath(f"{NETWORK}.100", is_veth=True),
            shares_machine=True,
            warmup_seconds=0.2,
            trial_seconds=0.5,
            sliced_trial_seconds=0.5,
            slice_seconds=0.015,
            budget_seconds=135,
            cpus=_cpus_by_role(),
            cool_down_seconds=1,
            caveat="Server and client share this machine, so these figures do not predict EC2.",
        )
