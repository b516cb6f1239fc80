"""Whether the instance types can show what the experiment is about."""

from benchlab.experiments import Experiment
from benchlab.experiments.needs import remedy, shortfalls
from benchlab.lifecycle.preflight.check import Check
from benchlab.settings import Settings
from benchlab.settings.instance_types import known_types

BURSTING_SIZES = (".medium", ".large", ".xlarge", ".2xlarge", ".4xlarge")
ROOMY_PRESET = "isolated-server"


def check_types(experiment: Experiment, settings: Settings) -> list[Check]:
    """None for an experiment that states no needs."""
    if not experiment.needs.are_stated:
        return []
    types = (settings.server_type, settings.client_type)
    cpus = (settings.server_cpus, settings.client_cpus)
    if found := shortfalls(experiment.needs, *types, *cpus, settings.clients):
        return [Check("types", "warning", "\n".join(found), remedy(experiment.needs))]
    return [Check("types", "ok", f"{' and '.join(types)} have what {experiment.name} needs.")]


def burst_note(experiment: Experiment, settings: Settings) -> str | None:
    """Large files use up the allowance of bytes, and small messages that of packets."""
    if experiment.protocol == "files":
        bursts, limit = _link_bursts(settings), "This link only bursts to its bandwidth"
    else:
        bursts = settings.server_type.endswith(BURSTING_SIZES)
        limit = "A server this small only bursts to its packet rate"
    if not bursts:
        return None
    preset = experiment.needs.preset or (ROOMY_PRESET if experiment.protocol == "http" else None)
    return (
        f"{limit}, and a long run can use that up.\nCapped rates are then shown as lower bounds."
        + (f" -c preset={preset} has room." if preset else "")
    )


def _link_bursts(settings: Settings) -> bool:
    server, client = map(known_types().get, (settings.server_type, settings.client_type))
    if server is None or client is None:
        return settings.server_type.endswith(BURSTING_SIZES)
    sustained = min(server.baseline_gbps, client.baseline_gbps * settings.clients)
    return sustained < min(server.peak_gbps, client.peak_gbps * settings.clients)
