"""How the kinds of load differ, as far as planning and judging a run go."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from benchlab.model import metrics
from benchlab.model.metrics import Metric
from benchlab.model.trial import Trial

Options = Mapping[str, str]
FRAMING_BYTES = 66
"""Of Ethernet, IP and TCP around a reply. UDP's headers, the preamble and the gap are as long."""
SHORTEST_FRAME_BYTES = 84


@dataclass(frozen=True)
class Protocol:
    noun: str = "request"
    """What one exchange is called."""
    rate: Metric = metrics.RATE
    per_server_cpu: Metric = metrics.PER_SERVER_CPU
    per_cpu: Metric = metrics.PER_CPU
    judges_cost: bool = False
    """A link or a disk often sets its rate, and then a step can only make it cheaper."""
    gbps_on_link: Callable[[Trial], float] = lambda trial: 0
    """In the busier direction. For small requests a packet rate is the limit, so it is 0."""
    seconds_to_settle: Callable[[Options], float] = lambda options: 0
    """An allowance for what the server does before each trial, beyond starting."""
    seconds_to_prepare: Callable[[Options], float] = lambda options: 0
    """An allowance for what it does once, before the first."""

    def words(self, text: str) -> str:
        """Return a metric's unit or heading with this protocol's noun."""
        short = "Req" if self.noun == "request" else self.noun[:5].capitalize()
        return text.replace("request", self.noun).replace("Req/", f"{short}/")


def bits_on_link(datagram_bytes: int) -> int:
    return 8 * max(datagram_bytes + FRAMING_BYTES, SHORTEST_FRAME_BYTES)


def _datagram_gbps(trial: Trial) -> float:
    bits = bits_on_link(trial.datagrams.size) if trial.datagrams else 0
    return (trial.requests_per_second or 0) * bits / 1e9


def _framed_gbps(trial: Trial) -> float:
    return (trial.bytes_per_second + FRAMING_BYTES * (trial.requests_per_second or 0)) * 8e-9


PROTOCOLS = {
    "http": Protocol(),
    "udp": Protocol(noun="transaction", gbps_on_link=_datagram_gbps),
    "files": Protocol(
        rate=metrics.GBPS,
        per_server_cpu=metrics.GBPS_PER_SERVER_CORE,
        per_cpu=metrics.GBPS_PER_CORE,
        judges_cost=True,
        gbps_on_link=lambda trial: trial.bytes_per_second * 8e-9,
        seconds_to_settle=lambda options: 15 if options.get("content") == "disk" else 1,
        seconds_to_prepare=lambda options: 120 if options.get("content") == "disk" else 5,
    ),
    "bypass": Protocol(
        gbps_on_link=_framed_gbps,
        seconds_to_settle=lambda options: {"af-xdp": 2, "dpdk": 6}.get(options.get("stack", ""), 0),
        seconds_to_prepare=lambda options: 300 if options.get("stack") == "dpdk" else 90,
    ),
}
