"""Experiments: the model, its loading, and the built-in ones as TOML files beside them."""

from benchlab.experiments.loading import experiment_names, load_experiment
from benchlab.experiments.model import Change, Configuration, Experiment, Step

__all__ = ["Change", "Configuration", "Experiment", "Step", "experiment_names", "load_experiment"]
