"""The operator's side of benchlab: settings, labs, experiments and runs."""

__version__ = "0.1.0"
