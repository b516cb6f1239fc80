"""What a host made of each setting when it was tried."""

from collections.abc import Collection, Sequence

from benchlab.calls import Outcome, Probed
from benchlab.errors import BenchlabError
from benchlab.experiments import Change, Configuration
from benchlab.experiments.model import Value

AS_FOUND = "as found"


class Capabilities:
    """With no probe, every setting is taken to work and to change something."""

    def __init__(
        self,
        tried: Sequence[Configuration] = (),
        probed: Probed | None = None,
        optional: Collection[tuple[str, Value]] = (),
    ) -> None:
        """An `optional` setting that failed is left out, and does not stop the run."""
        probed = probed or Probed()
        self._untouched = probed.untouched
        self._outcomes: dict[tuple[str, Value], Outcome] = {}
        self._refused: dict[str, dict[str, str]] = {}
        for configuration, outcomes in zip(tried, probed.tried, strict=True):
            for name, outcome in outcomes.items():
                setting = (name, configuration.settings[name])
                if outcome.status == "failed" and setting not in optional:
                    raise BenchlabError(
                        f"In {configuration.name}, {name} failed: {outcome.detail}\n"
                        "Mend its value, or leave that step out with --steps."
                    )
                if outcome.is_refusal:
                    self._refused.setdefault(configuration.name, {})[name] = outcome.detail
                # The first try is in the step that brings it in, and so in its own setting.
                self._outcomes.setdefault(setting, outcome)

    def refusals(self, change: Change) -> dict[str, str]:
        return {name: each.detail for name, each in self._of(change) if each.is_refusal}

    def refusals_in(self, tried: Configuration) -> dict[str, str]:
        """For where one setting decides whether another can be had."""
        return self._refused.get(tried.name, {})

    def hazards(self, change: Change) -> dict[str, str]:
        return {name: each.hazard for name, each in self._of(change) if each.hazard}

    def differences(self, before: Change, after: Change) -> dict[str, tuple[str, str]]:
        """Return the settings that really read differently on the host, as they read."""
        old, new = before.settings, after.settings
        states = {
            name: (self._state(name, old.get(name)), self._state(name, new.get(name)))
            for name in new | old
            if old.get(name) != new.get(name)
        }
        return {name: pair for name, pair in states.items() if pair[0] != pair[1]}

    def _state(self, name: str, value: Value | None) -> str:
        if value is None:
            return self._untouched.get(name, AS_FOUND)
        outcome = self._outcomes.get((name, value))
        return outcome.state if outcome and outcome.state is not None else str(value)

    def _of(self, change: Change) -> list[tuple[str, Outcome]]:
        tried = (key for key in change.settings.items() if key in self._outcomes)
        return [(key[0], self._outcomes[key]) for key in tried]
