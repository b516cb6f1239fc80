"""The parts that compare requests per CPU-second."""

from collections.abc import Callable
from typing import TypeVar

from bench import programs
from bench.comparison import CONTROL, Comparison
from bench.figures import Section
from bench.rig import Rig
from bench.turns import take_turns
from bench.workload import JSON, PIPELINED
from benchlab.errors import BenchlabError

URING, EPOLL = "tserve io_uring", "tserve epoll"
FLOOR, EPOLL_FLOOR, FLOOR_CLIENT = "io_uring floor", "epoll floor", "floor client"
NGINX, MAY = "nginx", "may_minihttp"

Peer = TypeVar("Peer")


def servers(rig: Rig) -> Section:
    peers, missing = _find_peers(
        rig, {NGINX: lambda: programs.nginx(rig.scratch), MAY: programs.may_minihttp}
    )
    floor = rig.floor_server("uring", JSON)
    entered = {
        URING: rig.native.tserve("uring"),
        EPOLL: rig.native.tserve("epoll"),
        FLOOR: floor,
        CONTROL: floor,
        EPOLL_FLOOR: rig.floor_server("epoll", JSON),
        **peers,
    }
    contenders = {name: (server, rig.floors.client) for name, server in entered.items()}
    repeats = [
        take_turns(contenders, JSON, rig.cpu, rig.slices) for _ in rig.each_repeat("servers")
    ]
    result = Comparison("server", repeats, missing)
    return result.section(
        f"Servers: {JSON.path}, {JSON.connections} connections",
        [
            result.ratio(URING, FLOOR, least=0.97),
            result.ratio(URING, NGINX, least=1.7, floor=FLOOR),
            result.ratio(EPOLL, NGINX, least=1.45, floor=EPOLL_FLOOR),
            result.ratio(EPOLL, EPOLL_FLOOR),
            *(result.ratio(name, FLOOR) for name in (EPOLL, EPOLL_FLOOR, MAY, NGINX)),
            *(result.ratio(name, NGINX) for name in (FLOOR, EPOLL_FLOOR, MAY)),
            result.control(FLOOR),
            *map(result.rate, (FLOOR, URING, EPOLL_FLOOR, EPOLL, MAY, NGINX)),
        ],
    )


def pipelined(rig: Rig) -> Section:
    floor = rig.floor_server("uring", PIPELINED)
    entered = {URING: rig.native.tserve("uring"), FLOOR: floor, CONTROL: floor}
    contenders = {name: (server, rig.floors.client) for name, server in entered.items()}
    repeats = [
        take_turns(contenders, PIPELINED, rig.cpu, rig.slices) for _ in rig.each_repeat("pipelined")
    ]
    result = Comparison("server", repeats, {})
    return result.section(
        f"Pipelined: {PIPELINED.path}, {PIPELINED.depth} deep, {PIPELINED.connections} connections",
        [
            result.ratio(URING, FLOOR, least=0.9),
            result.control(FLOOR),
            *map(result.rate, (FLOOR, URING)),
        ],
    )


def generators(rig: Rig) -> Section:
    peers, missing = _find_peers(rig, {"wrk": programs.wrk})
    floor = rig.floor_server("uring", JSON)
    entered = {"twrk": rig.native.twrk, FLOOR_CLIENT: rig.floors.client, CONTROL: rig.floors.client}
    contenders = {name: (floor, client) for name, client in {**entered, **peers}.items()}
    repeats = [
        take_turns(contenders, JSON, rig.cpu, rig.slices) for _ in rig.each_repeat("generators")
    ]
    result = Comparison("client", repeats, missing)
    return result.section(
        f"Generators: {JSON.path}, {JSON.connections} connections",
        [
            result.ratio("twrk", FLOOR_CLIENT, least=0.95),
            result.ratio("twrk", "wrk", least=1.75, floor=FLOOR_CLIENT),
            result.ratio(FLOOR_CLIENT, "wrk"),
            result.control(FLOOR_CLIENT),
            *map(result.rate, (FLOOR_CLIENT, "twrk", "wrk")),
        ],
    )


def _find_peers(
    rig: Rig, wanted: dict[str, Callable[[], Peer]]
) -> tuple[dict[str, Peer], dict[str, str]]:
    """Those that could be installed or built, and why each other one could not."""
    found, missing = {}, {}
    for name, prepare in wanted.items():
        rig.progress(f"Preparing {name}")
        try:
            found[name] = prepare()
        except BenchlabError as error:
            missing[name] = str(error)
            rig.progress(f"{name} is missing. {error}")
    return found, missing
