"""The parts that compare UDP transactions per CPU-second."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.comparison import CONTROL, Comparison
from bench.figures import Section
from bench.link import Link, Traffic, open_link
from bench.pair import WARM_UP_ROUND_TRIPS, TurnTaker, wait_until
from bench.process import Process, Program, start
from bench.programs import FELL_BACK, Native
from bench.ratios import Side
from bench.rig import Rig
from bench.turns import alternate
from bench.workload import PORT
from benchlab.errors import BenchlabError
from benchlab.labs.local import SERVER_ADDRESS
from benchlab.system_packages import require

SIZE = 100
IN_FLIGHT = 256
HEADER_BYTES = 14 + 20 + 8
"""Ethernet, IPv4 and UDP."""
BUFFER_KIB = 2048
"""For every socket that might otherwise drop some of the requests in flight."""
QUERY = f"{'a' * 41}.{'b' * 40} A\n"
"""With DNS's header, its lengths, the type and the class, it takes SIZE bytes."""

LOOP, TUNED_LOOP = "techo baseline", "techo single"
BATCHED, URING = "techo batched", "techo io_uring"
EARLIER_STEPS = ["--socket", "by-cpu", "--pin", "--dont-fragment"]
SERVERS = {
    LOOP: [],
    TUNED_LOOP: EARLIER_STEPS,
    BATCHED: [*EARLIER_STEPS, "--calls", "batched"],
    URING: [*EARLIER_STEPS, "--calls", "uring"],
}


def servers(rig: Rig) -> Section:
    client = twrk(rig.native, IN_FLIGHT)
    contenders = {name: (techo(rig.native, name), client) for name in SERVERS}
    result = _compare(rig, "server", {**contenders, CONTROL: contenders[LOOP]})
    return result.section(
        f"UDP servers: {SIZE} bytes, {IN_FLIGHT} flows",
        [
            result.ratio(URING, LOOP, least=1.3),
            *(result.ratio(name, LOOP) for name in (BATCHED, TUNED_LOOP)),
            *(result.ratio(name, TUNED_LOOP) for name in (URING, BATCHED)),
            result.control(LOOP),
            *map(result.rate, SERVERS),
        ],
    )


def generators(rig: Rig) -> Section:
    """Also on one socket, which spares dnsperf its search for the one that has a reply."""
    clients = {"twrk": twrk(rig.native, IN_FLIGHT), "twrk, one flow": twrk(rig.native, 1)}
    missing = {}
    try:
        require({"dnsperf": "dnsperf"})
    except BenchlabError as error:
        missing = dict.fromkeys(("dnsperf", "dnsperf, one flow"), str(error))
    else:
        clients["dnsperf"] = dnsperf(rig.scratch, IN_FLIGHT)
        clients["dnsperf, one flow"] = dnsperf(rig.scratch, 1)
    server = techo(rig.native, URING)
    contenders = {name: (server, client) for name, client in clients.items()}
    result = _compare(rig, "client", {**contenders, CONTROL: contenders["twrk"]}, missing)
    return result.section(
        f"UDP generators: {SIZE} bytes, {IN_FLIGHT} in flight on as many flows or on one",
        [
            result.ratio("twrk", "dnsperf", least=1.3),
            result.ratio("twrk, one flow", "dnsperf, one flow", least=1.3),
            result.control("twrk"),
            *map(result.rate, (*clients, *missing)),
        ],
    )


def techo(native: Native, name: str) -> Program:
    flags = ["--port", str(PORT), "--workers", "1", "--receive-buffer", str(BUFFER_KIB * 1024)]
    return Program(name, [str(native.folder / "techo"), *flags, *SERVERS[name]], "falling back")


def twrk(native: Native, flows: int) -> Program:
    shape = ["-c", str(flows), "--in-flight", str(IN_FLIGHT // flows), "--size", str(SIZE)]
    # The timeout must outlast the other contenders' turns.
    load = ["-t", "1", "-d", "1h", "--timeout", "30s", f"udp://{SERVER_ADDRESS}:{PORT}"]
    complaints = f"Socket errors|Corrupt|(late|duplicate) [1-9]|{FELL_BACK}"
    return Program("twrk", [str(native.folder / "twrk"), *shape, *load], complaints)


def dnsperf(scratch: Path, flows: int) -> Program:
    queries = scratch / "queries"
    queries.write_text(QUERY * 10_000)
    shape = ["-c", str(flows), "-q", str(IN_FLIGHT), "-b", str(BUFFER_KIB), "-d", str(queries)]
    load = ["-T", "1", "-l", "3600", "-t", "30", "-s", SERVER_ADDRESS, "-p", str(PORT)]
    return Program("dnsperf", ["dnsperf", *shape, *load], r"Warning|Error|Queries lost: +[1-9]")


@dataclass(frozen=True)
class EchoPair(TurnTaker):
    link: Link
    server: Process
    client: Process

    def traffic(self) -> Traffic:
        return self.link.traffic(HEADER_BYTES)

    def answered(self, moved: Traffic) -> float:
        asked, answered = moved.payload_to_server / SIZE, moved.payload_to_client / SIZE
        whole = moved.payload_to_server + moved.payload_to_client == moved.packets * SIZE
        if not whole or abs(asked - answered) > IN_FLIGHT:
            raise BenchlabError(
                f"{self.name} carried {moved.payload_to_server} bytes of requests and "
                f"{moved.payload_to_client} of replies in {moved.packets} packets."
            )
        return answered


@contextmanager
def open_echo_pair(program: Program, load: Program, cpu: int) -> Iterator[EchoPair]:
    """Warm and paused. Leaving it checks that nothing went wrong meanwhile."""
    with open_link() as link, start(program, link.server, cpu) as server:
        link.fix_neighbours()
        wait_until(link.is_bound_for_udp, f"{program.name} to listen", server)
        with start(load, link.client, cpu) as client:
            pair = EchoPair(link, server, client)
            warm = 2 * WARM_UP_ROUND_TRIPS * IN_FLIGHT
            pair.wait_until(lambda: pair.traffic().packets >= warm, "warm up")
            pair.pause()
            pair.check_placement(cpu)

            yield pair

            if dropped := link.datagrams_dropped():
                raise BenchlabError(f"{pair.name} dropped {dropped} datagrams.")
            pair.finish()


def _compare(
    rig: Rig,
    side: Side,
    contenders: Mapping[str, tuple[Program, Program]],
    missing: Mapping[str, str] | None = None,
) -> Comparison:
    openers = {name: partial(open_echo_pair, *each, rig.cpu) for name, each in contenders.items()}
    repeats = [alternate(openers, rig.slices) for _ in rig.each_repeat(f"UDP {side}s")]
    return Comparison(side, repeats, missing or {})
