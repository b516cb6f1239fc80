"""Gives a host this version's agent and programs, unless it has them."""

from collections.abc import Callable

from benchlab.agents import Agent
from benchlab.bundle import Bundle
from benchlab.calls import Prepare
from benchlab.errors import BenchlabError
from benchlab.model.readings import HostFacts
from benchlab.seam import Lab

PREPARE_SECONDS = 2400
INSPECT = """umask 022 && mkdir -p "$1" && cd "$1" && python3 -V &&
{ [ ! -e src/agent ] || echo agent; [ ! -e built ] || cat built; }"""
UNPACK = 'umask 022 && cd "$1" && rm -rf src built && mkdir src && tar -xzf bundle.tar.gz -C src'


def provision(lab: Lab, agent: Agent, bundle: Bundle, claim: Callable[[], None]) -> HostFacts:
    """Returns the host's facts. `claim` is called before anything of another run's could change.

    Where the hosts share a machine, the server must come first: the clients get its programs.
    """
    found = _shell(agent, INSPECT).split()
    if "agent" in found:
        claim()
    if bundle.sha256 not in found:
        agent.host.put(f"{agent.home}/bundle.tar.gz", bundle.content)
        _shell(agent, UNPACK)
        claim()
        if lab.shares_machine and agent.name != "server":
            _copy_programs(Agent(lab.server, lab.home), agent)
    request = Prepare(bundle_sha256=bundle.sha256, claim=lab.borrowed, address=lab.server_address)
    return agent.call(request, timeout=PREPARE_SECONDS).having(source=bundle.sha256[:12])


def _copy_programs(source: Agent, target: Agent) -> None:
    _shell(target, 'umask 022 && mkdir -p "$1/bin"')
    for name in ("bin/twrk", "bin/tserve", "bin/techo", "built"):
        target.host.put(f"{target.home}/{name}", source.host.get(f"{source.home}/{name}"))
    _shell(target, 'chmod 755 "$1"/bin/*')


def _shell(agent: Agent, script: str) -> str:
    done = agent.host.run(["sh", "-c", script, "benchlab", agent.home], timeout=120)
    if done.status:
        raise BenchlabError(
            f"Could not set up {agent.host.name}: {' '.join(done.stderr.split())}\n"
            "It needs python3, tar and gzip, and room in " + agent.home + "."
        )
    return done.stdout
