"""Gives each host this checkout's agent and programs, unless it has them."""

from collections.abc import Mapping
from functools import partial

from benchlab.agents import Agent, Json, together
from benchlab.bundle import Bundle, build_bundle
from benchlab.errors import BenchlabError
from benchlab.labs.seam import Lab

PREPARE_SECONDS = 2400
INSPECT = 'umask 022 && mkdir -p "$1" && cd "$1" && python3 -V && { cat built 2>/dev/null || :; }'
UNPACK = 'umask 022 && cd "$1" && rm -rf src built && mkdir src && tar -xzf bundle.tar.gz -C src'


def agents_of(lab: Lab) -> dict[str, Agent]:
    return {"server": Agent(lab.server, lab.home), "client": Agent(lab.client, lab.home)}


def provision(lab: Lab, agents: Mapping[str, Agent]) -> dict[str, Json]:
    """Returns each host's facts."""
    bundle = build_bundle()
    return together({role: partial(_prepare, lab, role, agents[role], bundle) for role in agents})


def _prepare(lab: Lab, role: str, agent: Agent, bundle: Bundle) -> Json:
    if bundle.sha256 not in _shell(agent, INSPECT):
        agent.host.put(f"{agent.home}/bundle.tar.gz", bundle.content)
        _shell(agent, UNPACK)
    request = {
        "bundle_sha256": bundle.sha256,
        "claim": lab.borrowed,
        "role": role,
        "address": lab.server_address,
    }
    return agent.call("prepare", request, timeout=PREPARE_SECONDS)


def _shell(agent: Agent, script: str) -> str:
    done = agent.host.run(["sh", "-c", script, "benchlab", agent.home], timeout=120)
    if done.status:
        raise BenchlabError(
            f"Could not set up {agent.host.name}: {' '.join(done.stderr.split())}\n"
            "It needs python3, tar and gzip, and room in " + agent.home + "."
        )
    return done.stdout
