"""A lab's settings: lab.toml, then `-c key=value`, checked by one model."""

from benchlab.settings.loading import load_name, load_settings, parse_overrides
from benchlab.settings.model import Settings

__all__ = ["Settings", "load_name", "load_settings", "parse_overrides"]
