"""What an experiment needs of its instance types, and where a pair of them falls short."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import BeforeValidator, Field

from benchlab.settings import values
from benchlab.settings.cpu_options import CpuOptions
from benchlab.settings.instance_types import InstanceType, known_types
from benchlab.settings.presets import PRESETS
from benchlab.strict import Strict


class Need(Strict):
    least: float = Field(gt=0, allow_inf_nan=False)
    to_show: str
    """The effect that is lost with less."""


class Needs(Strict):
    preset: Annotated[str, BeforeValidator(values.one_of(PRESETS))] | None = None
    """One that has it all."""
    server_cores: Need | None = None
    server_threads: Need | None = None
    """For each core."""
    client_cores_per_server_core: Need | None = None
    """Of all the clients together."""
    baseline_gbps: Need | None = None
    """What the slower end sustains."""
    gbps_per_server_core: Need | None = None
    instance_store_gb: Need | None = None
    """On the server."""

    @property
    def are_stated(self) -> bool:
        return any(isinstance(value, Need) for _, value in self)


def shortfalls(
    needs: Needs,
    server_type: str,
    client_type: str,
    server_cpus: CpuOptions | None = None,
    client_cpus: CpuOptions | None = None,
    clients: int = 1,
) -> list[str]:
    """A sentence for each effect that these hosts cannot show, or cannot be known to."""
    types = known_types()
    if unknown := [name for name in (server_type, client_type) if name not in types]:
        doubt = f"{unknown[0]} is newer than benchlab's table, so it may not show every effect."
        return [doubt] if needs.are_stated else []
    offered = _offered(types[server_type], types[client_type], server_cpus, client_cpus, clients)
    return [
        f"These hosts cannot show {need.to_show}: {has}, and it takes {need.least:g}."
        for key, amount, has in offered
        if (need := getattr(needs, key)) and amount < need.least
    ]


def remedy(needs: Needs) -> str:
    """Names the preset that has it all, with its price."""
    from benchlab.aws.prices import TABLE_REGION, dollars, price_of

    if needs.preset is None:
        return "Choose other types with server_type and client_type."
    types = [PRESETS[needs.preset][key] for key in ("server_type", "client_type")]
    price = dollars(price_of(types, None, TABLE_REGION).per_hour)
    return (
        f"-c preset={needs.preset} can, with its own types and CPU options: "
        f"{' and '.join(types)}, at {price} an hour in {TABLE_REGION}."
    )


def _offered(
    server: InstanceType,
    client: InstanceType,
    server_cpus: CpuOptions | None,
    client_cpus: CpuOptions | None,
    clients: int,
) -> Iterator[tuple[str, float, str]]:
    """For each field of Needs, how much there is, as a number and in words."""
    cpus, client_cores = _cpus(server, server_cpus), _cpus(client, client_cpus).cores * clients
    called = f"{server.name} as {server_cpus}" if server_cpus else server.name
    yield "server_cores", cpus.cores, f"{called} has {_count(cpus.cores, 'core')}"
    yield "server_threads", cpus.threads, f"{called} has {_count(cpus.threads, 'thread')} to a core"
    ratio = client_cores / cpus.cores
    has = f"the load has {_count(ratio, 'core')} for each of the server's"
    yield "client_cores_per_server_core", ratio, has
    gbps, slower = min(
        (server.baseline_gbps, server.name), (client.baseline_gbps * clients, client.name)
    )
    yield "baseline_gbps", gbps, f"{slower} sustains {gbps:g} Gbps"
    share = gbps / cpus.cores
    has = f"the link sustains {share:.3g} Gbps for each core of {called}"
    yield "gbps_per_server_core", share, has
    size = server.instance_store_gb
    yield "instance_store_gb", size, f"{server.name} has {size} GB of NVMe instance storage"


def _cpus(instance: InstanceType, options: CpuOptions | None) -> CpuOptions:
    threads = instance.default_threads
    return options or CpuOptions(instance.vcpus // threads, threads)


def _count(number: float, noun: str) -> str:
    return f"{number:.3g} {noun}{'s' * (number != 1)}"
