"""What a run knows about its baseline and each of its steps, as far as an export needs it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from benchlab.agents import ask_local_agent
from benchlab.analysis.summary import Summary
from benchlab.experiments import Step
from benchlab.experiments.model import OPTION_PREFIX, Value
from benchlab.model.plan import BASELINE, Contrast
from benchlab.report.sections.rows import effect


@dataclass(frozen=True)
class Layer:
    """The baseline or a step. A configuration is its layers, one laid over another."""

    name: str
    tunings: dict[str, Value]
    """Those that the measured host took."""
    options: dict[str, str] = field(default_factory=dict)
    risk: str = ""
    """Why it is unfit for production, if it is."""
    is_condition: bool = False
    verdict: str | None = None
    """None unless it was measured by itself."""
    gain: float = 0
    figures: str = ""
    """What the verdict rests on, in words."""
    by_hand: dict[str, str] = field(default_factory=dict)
    """For each tuning that no script can set, what to tell the reader."""
    changes: dict[str, tuple[str, str]] = field(default_factory=dict)
    """How each setting read before the step, and after it."""
    drawback: str = ""
    """The experiment's own words on what it may cost, which alone keep no step out."""

    @property
    def finding(self) -> str:
        if self.verdict is None:
            return "it was not measured by itself"
        return f"its verdict was {self.verdict} ({self.figures})"

    @property
    def did_harm(self) -> bool:
        return self.verdict in ("loss", "trade-off") and not self.is_condition


def layers_of(summary: Summary, server: str) -> dict[str, Layer]:
    """Return the baseline, and then each step that was applied."""
    manifest, start = summary.manifest, summary.manifest.variants_of(server)[0]
    contrasts = {each.name: each for each in manifest.contrasts_of(server) if not each.not_applied}
    steps = [step for step in manifest.experiment.steps if step.name in contrasts]
    results = {each.contrast.name: each for each in summary.results_of(server)}
    # A run stores the hazards of the settings that its host took, but a risk belongs to the step.
    asked = {BASELINE: start.tunings} | {step.name: step.tunings for step in steps}
    judged = ask_local_agent("judge-tunings", {"steps": asked})
    changed = {
        (key, value)
        for step in steps
        for key, value in step.tunings.items()
        if key in contrasts[step.name].changes
    }

    risk = _joined([*start.hazards.values(), *judged[BASELINE]["hazards"].values()])
    if manifest.experiment.baseline.recreated and manifest.baseline != "stock":
        risk = "it re-creates old overheads"
    layers = {
        BASELINE: Layer(BASELINE, start.tunings, risk=risk, by_hand=judged[BASELINE]["by_hand"])
    }
    for step in steps:
        contrast, result = contrasts[step.name], results.get(step.name)
        hazards = judged[step.name]["hazards"]
        risk = _joined([*contrast.hazards.values(), *hazards.values()])
        if not risk and not step.production:
            risk = "the experiment marks it as unfit for production"
        layers[step.name] = Layer(
            step.name,
            _tunings_of(step, contrast, hazards, changed),
            _options_of(contrast),
            risk,
            step.condition,
            result.verdict.word if result else None,
            (result and result.estimate) or 0,
            effect(result) if result else "",
            judged[step.name]["by_hand"],
            contrast.changes,
            step.risk,
        )
    return layers


def _tunings_of(
    step: Step, contrast: Contrast, hazards: dict[str, str], changed: set[tuple[str, Value]]
) -> dict[str, Value]:
    """Return what the step changed, and the harmless settings that the host already had.

    Pinned interrupts need irqbalance off even if the measured host never ran it. But a host with
    no firewall shows nothing about turning one off, and another step's change is that step's.
    """
    absent = {*contrast.unsupported, *contrast.overridden}
    return {
        key: value
        for key, value in step.tunings.items()
        if key in contrast.changes or not (key in absent or hazards[key] or (key, value) in changed)
    }


def _options_of(contrast: Contrast) -> dict[str, str]:
    return {
        key.removeprefix(OPTION_PREFIX): after
        for key, (_, after) in contrast.changes.items()
        if key.startswith(OPTION_PREFIX)
    }


def _joined(reasons: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(filter(None, reasons)))
