"""The one seam between the operator and a host: run a command, put a file, get a file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from benchlab.roles import client_names

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Completed:
    status: int
    stdout: str
    stderr: str


class Host(Protocol):
    """Commands run as root. Each host is used from a thread of its own, all at once."""

    @property
    def name(self) -> str:
        """What messages call this host."""

    def run(
        self, argv: Sequence[str], *, timeout: float, stdin: str = "", private: bool = False
    ) -> Completed:
        """Returns the whole output, whatever the status, or raises HostUnreachable.

        If it is `private`, its input and output may hold secrets, and no history may keep them.
        """

    def put(self, path: str, content: bytes) -> None:
        """Writes a file, which only its owner can read, in a folder that exists."""

    def get(self, path: str) -> bytes: ...


@dataclass(frozen=True)
class CloudDetails:
    """What a rented lab is, what it costs and when it ends."""

    region: str
    server_type: str
    client_type: str
    server_dollars_per_hour: float | None
    price_source: str
    ends: datetime | None
    extend_command: Callable[[str], str]
    """Given a length of time, the command line that adds it."""
    clients: int = 1
    read_end: Callable[[], datetime | None] | None = None
    """Asks for `ends` again, which moves when the user extends the lab."""
    placement_group: bool = True


@dataclass(frozen=True)
class BuildHost:
    """Builds servers for a host that cannot. Their homes share the folder `servers`."""

    host: Host
    home: str
    code: str
    """The folder that holds the agent."""


@dataclass(frozen=True)
class DataPath:
    """A way to the server that the control channel never uses, so a server may take it over."""

    address: str
    is_veth: bool = False
    """The client's sending queue then picks the server's receiving queue."""


@dataclass(frozen=True)
class Lab:
    """Running hosts. Each lab's module has an `open_lab` context manager that gives one."""

    kind: str
    description: str
    server: Host
    client: Host
    server_address: str
    """Where the clients reach the server."""
    home: str = "/opt/benchlab"
    """The folder on each host that holds the source bundle, the programs and the agent's state."""
    shares_machine: bool = False
    """All hosts use one kernel, so nothing host-wide may change and CPU is counted together."""
    borrowed: bool = False
    """The machines are the user's own, so ask before changing them."""
    warmup_seconds: float = 1
    trial_seconds: float = 5
    sliced_trial_seconds: float = 10
    """Longer, since a round's reboots and starts take the same time however long it measures."""
    slice_seconds: float = 0.25
    budget_seconds: float | None = None
    """For a run in slices that asks for no rounds and no time."""
    cpus: Mapping[str, Sequence[int]] | None = None
    """By role, if the hosts share a machine that has CPUs to set apart."""
    reply_timeout_seconds: float = 2
    cool_down_seconds: float = 30
    caveat: str = ""
    """One line on what this lab's rates are worth."""
    cloud: CloudDetails | None = None
    build_host: BuildHost | None = None
    data_path: DataPath | None = None
    more_clients: Sequence[Host] = ()
    """Those after the first."""

    @property
    def clients(self) -> dict[str, Host]:
        hosts = [self.client, *self.more_clients]
        return dict(zip(client_names(len(hosts)), hosts, strict=True))
