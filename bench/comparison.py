"""Turns the slices of several contenders into figures."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from bench.figures import Figure, Section, Target
from bench.ratios import Repeat, Side, median_rate, packets_per_request, paired_ratio
from bench.report import number

CONTROL = "A/A control"


@dataclass(frozen=True)
class Comparison:
    side: Side
    repeats: Sequence[Repeat]
    missing: Mapping[str, str]
    """Why each peer that took no part could not."""

    def rate(self, name: str) -> Figure:
        figure = Figure(name, "requests per CPU-second", [])
        if name in self.missing:
            return replace(figure, note=f"missing. {self.missing[name]}")
        return replace(
            figure, repeats=[median_rate(each[name], self.side) for each in self.repeats]
        )

    def ratio(self, name: str, other: str, least: float | None = None, floor: str = "") -> Figure:
        """With `floor`, the note gives that floor's ratio to `other`: the most that can be had."""
        figure = Figure(name, f"against {other}", [], Target(least) if least else None)
        if absent := [each for each in (name, other) if each in self.missing]:
            return replace(figure, note=f"{absent[0]} is missing")
        ratios = [paired_ratio(each[name], each[other], self.side) for each in self.repeats]
        best = self.ratio(floor, other).value if floor else None
        return replace(figure, repeats=ratios, note=f"{floor}: {number(best)}" if best else "")

    def control(self, floor: str) -> Figure:
        return replace(self.ratio(CONTROL, floor), target=Target(0.98, 1.02))

    def section(self, title: str, figures: Sequence[Figure]) -> Section:
        slices = {name: [each[name] for each in self.repeats] for name in self.repeats[0]}
        evidence: dict[str, object] = {
            "packets_per_request": {
                name: [packets_per_request(each) for each in repeats]
                for name, repeats in slices.items()
            },
            "slices": {
                name: [[asdict(one) for one in each] for each in repeats]
                for name, repeats in slices.items()
            },
        }
        return Section(title, figures, evidence)
