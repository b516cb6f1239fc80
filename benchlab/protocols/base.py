"""Small HTTP requests, and what the other kinds of load can change about that."""

from collections.abc import Iterator, Mapping, Sequence

from benchlab.agents import Json

LINK_IS_FULL = 0.9
"""Of its stated speed, of which framing and shaping take a little."""


class Protocol:
    noun = "request"
    """What one exchange is called."""
    headings: Mapping[str, str] = {
        "requests_per_second": "Req/s",
        "requests_per_cpu_second": "Req/CPU-s",
        "requests_per_server_cpu_second": "Req/server CPU-s",
    }
    """Of the rates that a trial has."""
    rate = "requests_per_second"
    """The figure that a link or a client can cap."""
    judges_cost = False
    """A link or a disk often sets its rate, and then a step can only make it cheaper."""
    reports_drops = False
    """Dropped packets are one of its results, and so no cause for a warning."""

    def cpu_metric(self, *, shares_machine: bool) -> str:
        """The work done per CPU-second. On one machine, a packet's cost falls on its sender."""
        return "requests_per_cpu_second" if shares_machine else "requests_per_server_cpu_second"

    def rates_to_show(self, *, shares_machine: bool) -> list[str]:
        return [self.rate, self.cpu_metric(shares_machine=shares_machine)]

    def seconds_to_settle(self, options: Mapping[str, str]) -> float:
        """An allowance for what the server does before each trial, beyond starting."""
        return 0

    def seconds_to_prepare(self, options: Mapping[str, str]) -> float:
        """An allowance for what it does once, before the first."""
        return 0

    def card_counters(self, server: Json, load: Json) -> Json:
        """Those of the server's counters that its kernel could not see."""
        return {}

    def figures(self, answers: Mapping[str, Json], cores: Mapping[str, float]) -> Json:
        """More for the line of a trial that ran to its end. `cores` are those kept busy."""
        return {}

    def faults(self, answers: Mapping[str, Json]) -> Iterator[str]:
        """More reasons to reject such a trial."""
        yield from ()

    def warnings(self, load: Json) -> Iterator[str]:
        """About a closed loop."""
        in_flight = load["requests_per_second"] * load["latency_us"]["mean"] / 1e6
        if (expected := load["requests_in_flight"]) and not 0.7 <= in_flight / expected <= 1.3:
            yield "rate times mean latency is far from the requests in flight, so doubt the latency"

    def summarize(self, trials: Sequence[Json]) -> Json:
        """More figures for a configuration, from one or more valid trials."""
        return {}

    def gbps_on_link(self, load: Json) -> float:
        """In the busier direction. For small requests a packet rate is the limit, so it is 0."""
        return 0

    def in_brief(self, trial: Json) -> str:
        return f"{trial['requests_per_second']:,.0f} {self.noun}s/s"
