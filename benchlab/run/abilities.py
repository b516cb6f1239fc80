"""What a host made of each setting when it was tried."""

from collections.abc import Collection, Sequence

from benchlab.agents import Json
from benchlab.errors import BenchlabError
from benchlab.experiments import Change, Configuration
from benchlab.experiments.model import Value

AS_FOUND = "as found"


class Abilities:
    """With no survey, every setting is taken to work and to change something."""

    def __init__(
        self,
        tried: Sequence[Configuration] = (),
        survey: Json | None = None,
        optional: Collection[tuple[str, Value]] = (),
    ) -> None:
        """An `optional` setting that failed is left out, and does not stop the run."""
        self._untouched: dict[str, str] = survey["untouched"] if survey else {}
        self._results: dict[tuple[str, Value], Json] = {}
        self._refused: dict[str, dict[str, str]] = {}
        for configuration, results in zip(tried, survey["tried"] if survey else [], strict=True):
            for name, result in results.items():
                setting = (name, configuration.settings[name])
                if result["status"] == "failed" and setting in optional:
                    result = result | {"status": "unsupported"}
                if result["status"] == "failed":
                    raise BenchlabError(
                        f"In {configuration.name}, {name} failed: {result['detail']}\n"
                        "Mend its value, or leave that step out with --steps."
                    )
                if result["status"] == "unsupported":
                    self._refused.setdefault(configuration.name, {})[name] = result["detail"]
                # The first try is in the step that brings it in, and so in its own setting.
                self._results.setdefault(setting, result)

    def refusals(self, change: Change) -> dict[str, str]:
        return {name: r["detail"] for name, r in self._of(change) if r["status"] == "unsupported"}

    def refusals_in(self, tried: Configuration) -> dict[str, str]:
        """For where one setting decides whether another can be had."""
        return self._refused.get(tried.name, {})

    def hazards(self, change: Change) -> dict[str, str]:
        return {name: result["hazard"] for name, result in self._of(change) if result.get("hazard")}

    def differences(self, before: Change, after: Change) -> dict[str, tuple[str, str]]:
        """What really reads differently on the host, as it reads."""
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
        return str(self._results.get((name, value), {}).get("state", value))

    def _of(self, change: Change) -> list[tuple[str, Json]]:
        return [
            (key[0], self._results[key]) for key in change.settings.items() if key in self._results
        ]
