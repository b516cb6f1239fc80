"""The JSON that the operator and the agent exchange, and that the agent stores.

Nothing is checked at run time. `calls.py` and the readers of state files give their JSON these
types, and mypy checks the keys from there on.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, TypedDict, Union


class Package(TypedDict):
    apt: str | None
    dnf: str | None
    unless: str | None


class Recipe(TypedDict):
    """How to build, run and ask a server. docs/servers.md describes the keys that a user writes."""

    name: str
    protocol: Literal["http", "udp", "files", "bypass"]
    digest: str | None
    """The digest of the source and its build. None for a program that every host already has."""
    packages: list[Package]
    build: str | None
    image: str | None
    image_from: Literal["file", "engine", "registry"] | None
    user: str | None
    run: str
    options: dict[str, dict[str, str]]
    """For each option, the text that each value puts into `run`. The first value is the default."""
    probe: str | None
    before_profile: str | None
    path: str
    method: str | None
    headers: list[str]
    body: str | None
    script: str | None
    script_text: str | None
    expect: str | None
    accept_status: list[int]
    accept_any_body: bool


class ServerConfiguration(TypedDict):
    recipe: Recipe
    options: dict[str, str]


class Configuration(TypedDict):
    name: str
    tunings: dict[str, Any]
    """Each tuning checks its own value."""
    server: ServerConfiguration | None
    """None on a client."""


class Catalog(TypedDict):
    configurations: dict[str, Configuration]
    published_test: str


class LeaseHolder(TypedDict):
    """The run that holds a host. Its other keys are stored unread, and shown to other runs."""

    token: str
    seconds: float
    """How long the lease lasts after each call."""
    silence_seconds: float
    """How long a borrowed host waits for a call before it puts itself back."""


class ProbeRequest(TypedDict):
    role: Literal["server", "client"]
    configurations: list[Configuration]
    operator_boot_id: str | None


class _Load(TypedDict):
    threads: int
    connections: int
    datagram_bytes: int


class Load(_Load, total=False):
    rate: int
    """Requests per second, for an open loop."""


class _TrialRequest(TypedDict):
    """All times are in seconds."""

    host: str
    clients: list[str]
    token: str
    """It identifies this trial to the other hosts' agents."""
    meet_at: str
    """The server's address for the control channel."""
    address: str
    """The server's address for the load."""
    configuration: Configuration
    recipe: Recipe
    options: dict[str, str]
    profile: bool
    warmup: float
    duration: float
    reply_timeout: float
    timeout: float
    """How long one host's agent waits for another's."""
    cpus: list[int] | None
    """The CPUs for this host's programs, where it shares a machine and may not use them all."""
    position: int
    """Its place among the trials that alternate in slices. A whole trial has 0."""


class ServerTrialRequest(_TrialRequest):
    role: Literal["server"]
    watch: list[str]
    """The tunings that must not change during the load."""
    join_timeout: float
    """How long the server waits for the other clients once the first is there."""


class ClientTrialRequest(_TrialRequest):
    role: Literal["client"]
    load: Load


TrialRequest = Union[ServerTrialRequest, ClientTrialRequest]


class SlicesRequest(TypedDict):
    """Trials that alternate. Each host gets the same list, with its own part in each trial."""

    trials: list[TrialRequest]
    servers: list[int]
    """For each trial, the position of the first trial that has the same running server."""
    seed: int
    shortest_slices: list[float]
    is_try_out: bool
    """Also find out whether slices suit the server."""


class Readings(TypedDict):
    cpu: dict[str, float]
    counters: dict[str, float]


class TrialResult(TypedDict, total=False):
    """A result, or a part of one. A failed trial has the keys that it got to, and its error."""

    cpu: dict[str, float]
    counters: dict[str, float]
    interrupts: Mapping[str, Mapping[str, int]]
    """The count for each queue and CPU."""
    misplaced_queues: list[int]
    outcomes: list[dict[str, str]]
    drifted: list[str]
    # From the server.
    options: Mapping[str, str]
    metered_seconds: float
    seconds_late: dict[str, float]
    spread: dict[str, dict[str, float]]
    profile: str
    stack: dict[str, Any]
    """The TCP stack's own description and counters."""
    # From a client.
    load: dict[str, Any]
    """The report of twrk."""
    after_load: str
    body_check: str | None
    # After a failure.
    error: str
    caused_by_peer: bool
    last_lines: list[str]
    wrong_body: str


class SlicesResult(TypedDict, total=False):
    trials: list[TrialResult]
    # From the server.
    slice_needed: float
    """The seconds that a slice must last, given the latency of the slowest server."""
    idle_cores: float
    most_servers: int
    """How many instances the host has memory and disk for. Only a try-out gives these two."""
