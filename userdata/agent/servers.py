"""Which kind of server a recipe needs."""

from __future__ import annotations

from agent.bypass_server import BypassServer
from agent.file_server import FileServer
from agent.machine import Machine
from agent.messages import Recipe
from agent.server import Server

BY_PROTOCOL: dict[str, type[Server]] = {"bypass": BypassServer, "files": FileServer}


def server_for(machine: Machine, recipe: Recipe) -> Server:
    return BY_PROTOCOL.get(recipe["protocol"], Server)(machine, recipe)
