"""The cores that bypassing the kernel saves at the kernel's best rate."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from benchlab.analysis.samples import Sample
from benchlab.analysis.statistics import NEGLIGIBLE
from benchlab.analysis.verdicts import Comparison, judge
from benchlab.model.plan import Variant
from benchlab.model.run import Manifest


@dataclass(frozen=True)
class Saving:
    body: int
    arm: str
    kernel: Variant
    """The cheapest of the kernel's variants that are near its highest rate."""
    rate: float
    cores: float
    match: Variant | None
    """The arm's variant with the fewest workers that reaches that rate."""
    saved: float | None = None
    interval: tuple[float, float] | None = None
    verdict: str = "not-reached"


def savings(manifest: Manifest, samples: Mapping[str, Sample]) -> list[Saving]:
    sound = [
        v for v in manifest.variants if samples[v.id].trials and not samples[v.id].is_unreliable
    ]
    bypassing = {each.after for each in manifest.contrasts if each.rivals}
    arms: dict[tuple[int, str], list[Variant]] = {}
    for each in (each for each in sound if each.id in bypassing):
        arms.setdefault((int(each.factors["body_bytes"]), str(each.factors["arm"])), []).append(
            each
        )

    def rate(variant: Variant) -> float:
        return samples[variant.id].average(manifest.rate) or 0

    def cores(variant: Variant) -> float:
        return rate(variant) / (samples[variant.id].average(manifest.cpu) or 1)

    def reaches(variant: Variant, kernel: Variant) -> bool:
        gain = samples[variant.id].gain_over(samples[kernel.id], manifest.rate)
        return bool(gain and gain.interval and gain.interval[0] >= -NEGLIGIBLE)

    found, comparisons = list[Saving](), {}
    for (body, arm), own in arms.items():
        kernels = [
            v for v in sound if v.factors.get("body_bytes") == body and v.id not in bypassing
        ]
        near_best = (1 - NEGLIGIBLE) * max(map(rate, kernels), default=0)
        if kernel := min((v for v in kernels if rate(v) >= near_best), key=cores, default=None):
            match = next((each for each in own if reaches(each, kernel)), None)
            if match:
                sides = samples[kernel.id], samples[match.id]
                comparisons[len(found)] = Comparison(*sides, manifest.cpu)
            found.append(Saving(body, arm, kernel, rate(kernel), cores(kernel), match))
    for index, verdict in judge(comparisons).items():
        saving, cost = found[index], comparisons[index].gains[manifest.cpu].inverse
        assert cost.interval
        saved, low, high = (-x * saving.cores for x in (cost.estimate, *reversed(cost.interval)))
        found[index] = replace(saving, saved=saved, interval=(low, high), verdict=verdict.word)
    return found
