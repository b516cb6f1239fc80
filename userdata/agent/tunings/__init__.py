"""One module for each subsystem. A class with a `name` in any of them is a tuning."""

from __future__ import annotations

import importlib
import pkgutil
from abc import ABCMeta
from difflib import get_close_matches
from functools import cache

from agent.errors import AgentError
from agent.machine import Machine
from agent.tunings.base import Tuning


@cache
def all_tunings() -> dict[str, type[Tuning]]:
    found = {}
    for module in pkgutil.iter_modules(__path__):
        for value in vars(importlib.import_module(f"{__name__}.{module.name}")).values():
            # Not isinstance(value, type), which on Python 3.9 is true of `list[str]` too.
            if type(value) is ABCMeta and issubclass(value, Tuning) and "name" in vars(value):
                found[value.name] = value
    return dict(sorted(found.items()))


def find_tuning(machine: Machine, name: str) -> Tuning:
    """A family, such as `sysctl.*`, takes any name that starts as it does."""
    family, dot, _ = name.partition(".")
    kind = all_tunings().get(name) or all_tunings().get(f"{family}.*" if dot else name)
    # Its family would take boot.fake_numa, and the kernel would ignore it.
    is_misspelt = name not in all_tunings() and name.lower().replace("_", "-") in all_tunings()
    if kind is None or is_misspelt:
        raise AgentError(f"there is no tuning {name!r}; {_remedy(name)}")
    return kind(machine, name)


def _remedy(name: str) -> str:
    if close := get_close_matches(name.lower(), all_tunings(), n=1, cutoff=0.66):
        return f"write {close[0]} if you meant that, or see benchlab list tunings"
    if "." in name:
        return "put sysctl. or boot. before it"
    return f"choose from {', '.join(all_tunings())}"
