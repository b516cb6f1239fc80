"""Which of a run's steps an export keeps, and why it leaves the others out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import prod

from benchlab.analysis.statistics import NEGLIGIBLE
from benchlab.experiments.model import Value
from benchlab.export.layers import Layer
from benchlab.model.plan import BASELINE


@dataclass(frozen=True)
class Settings:
    tunings: dict[str, Value]
    options: dict[str, str]
    by_hand: dict[str, str]
    """Those of the tunings that no script can set, with what to tell the reader."""

    @property
    def scripted(self) -> dict[str, Value]:
        return {key: value for key, value in self.tunings.items() if key not in self.by_hand}


@dataclass(frozen=True)
class Choice:
    is_ablation: bool
    layers: dict[str, Layer]
    members: Sequence[str]
    """The layers of the configuration that is being exported."""
    is_named: bool
    """The user asked for that configuration, so its steps need not have helped."""
    included: Collection[str]

    @property
    def reasons(self) -> dict[str, str]:
        """Why each layer that is left out is left out."""
        return {
            name: reason
            for name, layer in self.layers.items()
            if name not in self.included and (reason := self._objection(layer))
        }

    @property
    def kept(self) -> list[str]:
        reasons = self.reasons
        return [name for name in self.layers if name not in reasons]

    @property
    def held_back_for_risk(self) -> list[str]:
        """The steps that would be kept if they were safe."""
        return [
            name
            for name in self.members
            if name not in (BASELINE, *self.included)
            and self.layers[name].risk
            and not self.layers[name].did_harm
            and not self._lack_of_evidence(self.layers[name])
        ]

    def settings(self, names: Collection[str]) -> Settings:
        """Return what these layers set between them."""
        tunings: dict[str, Value] = {}
        options: dict[str, str] = {}
        by_hand: dict[str, str] = {}
        for layer in (layer for name, layer in self.layers.items() if name in names):
            tunings |= layer.tunings
            options |= layer.options
            by_hand |= {key: layer.by_hand[key] for key in layer.tunings}
            for key in filter(lambda key: self._is_as_found(layer, key), layer.tunings):
                del tunings[key]
        return Settings(tunings, options, {k: v for k, v in by_hand.items() if v and k in tunings})

    def _objection(self, layer: Layer) -> str:
        if layer.name not in self.members:
            return "it is no part of the best configuration"
        return layer.risk or self._lack_of_evidence(layer)

    def _lack_of_evidence(self, layer: Layer) -> str:
        if self.is_named:
            return ""
        if layer.name == BASELINE:
            return f"no step measured its settings ({', '.join(layer.tunings)})"
        if layer.is_condition:
            return "it changes the work, and is no tuning"
        if layer.verdict != "gain":
            return layer.finding
        harmful = self._harm_replaced_by(layer)
        if harmful and prod(1 + each.gain for each in (*harmful, layer)) <= 1 + NEGLIGIBLE:
            return f"its gain only makes up for {', '.join(each.name for each in harmful)}"
        return ""

    def _harm_replaced_by(self, layer: Layer) -> list[Layer]:
        """Return the harmful steps whose values this step was measured against."""
        earlier = (self.layers[name] for name in self.members[: self.members.index(layer.name)])
        return [each for each in earlier if each.did_harm and each.changes.keys() & layer.changes]

    def _is_as_found(self, layer: Layer, key: str) -> bool:
        """Whether the step only puts back what the host had before an earlier step."""
        if self.is_ablation or key in self.layers[BASELINE].tunings or key not in layer.changes:
            return False
        first = next(each for each in self.layers.values() if key in each.changes)
        return layer.changes[key][1] == first.changes[key][0]
