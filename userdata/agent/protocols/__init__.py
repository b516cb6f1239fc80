"""What a trial does differently for each kind of load. A recipe's `protocol` names one."""

from __future__ import annotations

import importlib
from collections.abc import Mapping

from agent.machine import Machine
from agent.messages import Recipe
from agent.protocols.base import Protocol
from agent.reply import PORT

__all__ = ["Protocol", "protocol_of"]


def protocol_of(
    machine: Machine, recipe: Recipe, options: Mapping[str, str], port: int = PORT
) -> Protocol:
    name = recipe["protocol"]
    kind: type[Protocol] = getattr(importlib.import_module(f"{__name__}.{name}"), name.title())
    defaults = {option: next(iter(choices)) for option, choices in recipe["options"].items()}
    protocol = kind(machine, recipe, {**defaults, **options})
    protocol.port = port
    return protocol
