"""Refuses, offline, the instance types and CPU options that EC2 would refuse."""

import re

from benchlab.settings.choices import choices, suggestion
from benchlab.settings.cpu_options import CpuOptions
from benchlab.settings.instance_types import known_types

TYPE_NAME = re.compile(
    r"(?P<series>[a-z]+)(?P<generation>[0-9]{1,2})(?![0-9])[a-z0-9-]{0,12}"
    r"\.(medium|large|[0-9]{0,3}xlarge|metal(-[0-9]{1,3}xl)?)"
)
ANY_USABLE_TYPE = (
    "Choose a Nitro type that is not burstable or flex, "
    "such as c5n.xlarge, c6in.xlarge, c6gn.xlarge or c7i.xlarge."
)


def check_type(name: str) -> str:
    known = known_types().get(name)
    if known is None:
        if not _may_be_new(name):
            raise ValueError(_unknown(name))
    elif not known.cluster:
        raise ValueError(f"{name} cannot join a cluster placement group.\n{ANY_USABLE_TYPE}")
    elif not known.nitro:
        raise ValueError(f"{name} is not a Nitro type.\n{ANY_USABLE_TYPE}")
    return name


def check_cpu_options(type_name: str, options: CpuOptions) -> None:
    known = known_types().get(type_name)
    if known is None:
        return
    if not known.valid_cores:
        raise ValueError(f"{type_name} takes no CPU options such as {options}.\nSet it to all.")
    if options.cores not in known.valid_cores or options.threads not in known.valid_threads:
        cores = ", ".join(map(str, known.valid_cores))
        threads = " or ".join(map(str, known.valid_threads))
        raise ValueError(
            f"{type_name} cannot run as {options}.\n"
            f"Set it to all, or to CORESxTHREADS with cores {cores} and threads {threads}."
        )


def _may_be_new(name: str) -> bool:
    """EC2 adds types only near a series' latest generation, so c5m.large is a slip and c10n.large
    may exist. The stack asks EC2 about it before any instance starts."""
    parts = TYPE_NAME.fullmatch(name)
    if not parts:
        return False
    generations = [
        int(other["generation"])
        for other in map(TYPE_NAME.fullmatch, known_types())
        if other and other["series"] == parts["series"]
    ]
    generation = int(parts["generation"])
    return -1 <= generation - max(generations, default=0) <= 3


def _unknown(name: str) -> str:
    usable = [known for known in known_types().values() if known.usable]
    cause = f"{name!r} is not an instance type.{suggestion(name, (t.name for t in usable))}"
    sizes = [known.name for known in usable if known.family == name.partition(".")[0]]
    return f"{cause}\n{choices(sizes) if sizes else ANY_USABLE_TYPE}"
