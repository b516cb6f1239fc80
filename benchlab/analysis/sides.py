"""Sorts runs into sides by what differs between them, and each side's runs into launches."""

from collections.abc import Mapping
from dataclasses import dataclass

from benchlab.analysis.circumstances import kernel_of, machine_of, unlike_tasks
from benchlab.model.run import Manifest


class NoSides(Exception):
    """Says why the runs cannot be set against each other, and what would mend that."""


@dataclass(frozen=True)
class Side:
    name: str
    description: str
    launches: list[list[str]]
    """The folders of the runs on each server instance."""


def find_sides(runs: Mapping[str, Manifest]) -> list[Side]:
    """`runs` are by folder. The sides are in the order of their first runs."""
    if unlike := unlike_tasks(list(runs.values())):
        raise NoSides(f"they have different {', '.join(unlike)}. Give runs that were made alike")
    if any(run.lab.kind == "vm" for run in runs.values()):
        raise NoSides("the vm lab's rates mean nothing. Measure on real machines")
    groups: dict[tuple[str, str], dict[str, list[str]]] = {}
    servers: dict[tuple[str, str], set[str]] = {}
    for folder, run in runs.items():
        key = machine_of(run), kernel_of(run)
        groups.setdefault(key, {}).setdefault(run.hosts["server"].id, []).append(folder)
        servers.setdefault(key, set()).update(run.recipes)
    machines, kernels = (set(each) for each in zip(*groups, strict=True))
    if len(groups) == 1:
        raise NoSides("they have the same kind of server and the same kernel, so they are one side")
    if len(machines) > 1 and len(kernels) > 1:
        raise NoSides(
            "both the kind of server and the kernel differ, so either could be the cause. "
            "Give runs that differ in only one"
        )
    first, *others = servers.values()
    if any(map(first.isdisjoint, others)):
        raise NoSides("their sides measured different servers. Give runs of the same ones")
    names = [machine if len(machines) > 1 else kernel for machine, kernel in groups]
    short = [name.partition(" with ")[0].partition(" on ")[0] for name in names]
    names = short if len(set(short)) == len(names) else names
    return [
        Side(name, ", ".join(key), list(launches.values()))
        for name, (key, launches) in zip(names, groups.items(), strict=True)
    ]
