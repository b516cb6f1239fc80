"""Which labs a smoke test makes, from .taskcat.yml, and what they are called."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from benchlab.errors import BadInput
from benchlab.paths import PROJECT
from benchlab.settings import Settings
from benchlab.settings.choices import choices

CONFIG = PROJECT / ".taskcat.yml"
PREFIX = "benchlab-smoke"
ANY_PREFIX = PREFIX + "-[0-9a-f]{8}"
"""A pattern for the prefix of any smoke test, and of nothing of the user's own."""
# A deploy gives up after 30 minutes, and the measurement takes a few.
TTL = "45m"


@dataclass(frozen=True)
class SmokeLab:
    region: str
    settings: Settings


@dataclass(frozen=True)
class Suite:
    config: dict[str, Any]
    token: str = field(default_factory=lambda: secrets.token_hex(4))
    """In every name, so that all of it can be found whatever became of taskcat."""

    @property
    def prefix(self) -> str:
        return f"{PREFIX}-{self.token}"

    @property
    def labs(self) -> list[SmokeLab]:
        return [
            SmokeLab(region, self.settings(preset))
            for preset, test in self.config["tests"].items()
            for region in test["regions"]
        ]

    @property
    def regions(self) -> list[str]:
        return sorted({lab.region for lab in self.labs})

    def settings(self, preset: str) -> Settings:
        return Settings(name=f"{self.prefix}-{preset}", preset=preset, ttl=TTL)

    def named_config(self) -> dict[str, Any]:
        tests = {
            preset: test | {"stack_name": self.settings(preset).name}
            for preset, test in self.config["tests"].items()
        }
        return {"project": self.config["project"] | {"s3_bucket": self.prefix}, "tests": tests}


def load_suite(presets: Sequence[str] = (), regions: Sequence[str] = ()) -> Suite:
    config = yaml.safe_load(CONFIG.read_bytes())
    tests = config["tests"]
    if unknown := [preset for preset in presets if preset not in tests]:
        raise BadInput(f"{CONFIG.name} has no test {unknown[0]!r}.\n{choices(tests)}")
    elsewhere = {"regions": sorted(set(regions))} if regions else {}
    return Suite(config | {"tests": {name: tests[name] | elsewhere for name in presets or tests}})
