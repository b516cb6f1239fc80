"""Whether slices and whole trials find the same effects."""

from dataclasses import dataclass

from bench.figures import Figure, Section, Target
from bench.lab.precision import half_width
from bench.lab.project import Project
from benchlab.analysis.statistics import Gain
from benchlab.errors import BenchlabError

ROUNDS = 10


@dataclass(frozen=True)
class Effect:
    name: str
    server: str
    step: str
    baseline: str = ""
    duration: str = "500ms"

    @property
    def experiment(self) -> str:
        return (
            f'server = "{self.server}"\ndefault_baseline = "2021"\n[baseline]\n{self.baseline}\n'
            f'[[steps]]\nname = "effect"\n{self.step}\n'
        )


EFFECTS = [
    Effect("Go, GOGC from 100 to 400", "catalogue", 'options.gc = "rare"'),
    Effect("Node.js, without its optimizing compiler", "basket", 'options.jit = "unoptimized"'),
    Effect("tserve, with connection tracking", "tserve", "tunings.conntrack-rule = true"),
    Effect(
        "Go, waiting 55 ms instead of 50",
        "catalogue",
        'options.wait = "long"',
        baseline='options.wait = "short"',
        duration="1s",
    ),
    Effect("tserve, from epoll to io_uring", "tserve", 'options.engine = "uring"'),
]


def agreement(project: Project) -> Section:
    figures = []
    for effect in EFFECTS:
        (project.folder / "effect.toml").write_text(effect.experiment)
        sliced, whole = (_gain(project, effect, is_whole) for is_whole in (False, True))
        gap = 100 * abs(sliced.estimate - whole.estimate)
        figures.append(
            Figure(
                effect.name,
                "gap over the sum of the half-widths",
                [gap / (half_width(sliced) + half_width(whole))],
                Target(most=1),
                f"slices {_in_brief(sliced)}, whole trials {_in_brief(whole)}",
            )
        )
    return Section("Slices against whole trials, on the same CPUs", figures)


def _gain(project: Project, effect: Effect, is_whole: bool) -> Gain:
    flags = [f"--rounds={ROUNDS}", f"--duration={effect.duration}"]
    flags += ["--whole-trials"] if is_whole else []
    summary = project.benchlab("run", "effect.toml", *flags).summary
    (gain,) = (each.gain for each in summary.results if each.contrast.name == "effect")
    if not (gain and gain.interval):
        raise BenchlabError(f"{effect.name} could not be measured.")
    if not (is_whole or summary.manifest.slicing):
        raise BenchlabError(f"{effect.name} had whole trials: {summary.manifest.whole_trials}.")
    return gain


def _in_brief(gain: Gain) -> str:
    return f"{gain.estimate:+.1%} ± {half_width(gain):.1f}"
