"""How narrow the intervals are: of a server against itself, and of the default ladder."""

import math
from collections import defaultdict
from statistics import median

from bench.figures import Figure, Section, Target
from bench.lab.project import Project
from benchlab.analysis.statistics import Gain
from benchlab.errors import BenchlabError

METHODS = {"slices": [], "whole trials": ["--whole-trials", "--all-cpus"]}
ROUNDS, SCALED_TO_SECONDS = 16, 60
HALF_WIDTH = "half-width in %"


def half_width(gain: Gain | None) -> float:
    """In percent."""
    if not (gain and gain.interval):
        raise BenchlabError("A contrast has no interval, since too few of its trials were valid.")
    return 50 * (gain.interval[1] - gain.interval[0])


def precision(project: Project) -> Section:
    figures = []
    for server in ("tserve", "catalogue"):
        widths: dict[str, list[float]] = defaultdict(list)
        for _ in range(project.repeats):
            for method, flags in METHODS.items():
                alone = [f"--server={server}", "--baseline=stock", "--steps=none"]
                ran = project.benchlab("run", *alone, f"--rounds={ROUNDS}", *flags)
                (control,) = ran.summary.results
                scale = math.sqrt(ran.measuring_seconds / SCALED_TO_SECONDS)
                widths[method].append(scale * half_width(control.gain))
        ratios = [sliced / whole for sliced, whole in zip(*widths.values(), strict=True)]
        figures += [
            Figure(f"{server}, slices", HALF_WIDTH, widths["slices"], Target(most=0.5)),
            Figure(f"{server}, whole trials", HALF_WIDTH, widths["whole trials"]),
            Figure(f"{server}, slices", "against whole trials", ratios, Target(most=0.333)),
        ]
    return Section(f"A server against itself, scaled to {SCALED_TO_SECONDS} s", figures)


def ladder(project: Project) -> Section:
    figures = []
    for method, flags in METHODS.items():
        ran = project.benchlab("run", *flags)
        steps = [each for each in ran.summary.results if each.gain and each.contrast.kind == "step"]
        width = median(half_width(each.gain) for each in steps)
        unsettled = sum(each.verdict.word == "inconclusive" for each in steps)
        is_default = not flags
        figures += [
            Figure(
                method,
                f"median {HALF_WIDTH}",
                [width],
                Target(most=2) if is_default else None,
                f"{unsettled} of {len(steps)} steps are inconclusive",
            ),
            Figure(method, "seconds", [ran.seconds], Target(most=180) if is_default else None),
        ]
    return Section("The default local ladder", figures)
