"""The command line of scripts/bench."""

import os
import resource
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from bench import builds, bulk, bypass, checks, costs, machine, memory, report, speed, udp
from bench.lab import agreement, precision, regressions
from bench.lab.project import Project
from bench.programs import Floors, Native
from bench.rig import Rig
from benchlab.cli.options import AsJson
from benchlab.cli.output import print_json, say, show
from benchlab.errors import BadInput

PARTS = {
    "servers": speed.servers,
    "pipelined": speed.pipelined,
    "generators": speed.generators,
    "costs": costs.costs,
    "memory": memory.memory,
    "bulk-http": bulk.http,
    "bulk-https": bulk.https,
    "checks": checks.checks,
    "udp-servers": udp.servers,
    "udp-generators": udp.generators,
    "bypass": bypass.servers,
}
# These take about an hour and all of the CPUs, so they run only when they are named.
LAB_PARTS = {
    "precision": precision.precision,
    "ladder": precision.ladder,
    "agreement": agreement.agreement,
    "diff-planted": regressions.planted,
    "diff-identical": regressions.identical,
    "diff-neighbours": regressions.beside_neighbours,
}
NAMES = ", ".join([*PARTS, *LAB_PARTS])

app = typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False, add_completion=False)


@app.command()
def bench(
    parts: Annotated[
        list[str] | None, typer.Argument(help=f"Any of {NAMES}. Default: all up to bypass.")
    ] = None,
    build: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Take tserve, techo and twrk from here, ready built."),
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, help="Each has fresh processes.")] = 5,
    slices: Annotated[
        int, typer.Option(min=1, max=1000, help="Turns of 100 ms for each contender in a repeat.")
    ] = 20,
    cpu: Annotated[
        int | None, typer.Option(help="The core to measure on. Default: the last.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure tserve, techo and twrk beside their peers and with floors, or the lab."""
    chosen = list(dict.fromkeys(parts or PARTS))
    if unknown := [part for part in chosen if part not in PARTS | LAB_PARTS]:
        raise BadInput(f"There is no part '{unknown[0]}'. Choose from {NAMES}.")
    allowed = os.sched_getaffinity(0)
    cpu = max(allowed) if cpu is None else cpu
    if cpu not in allowed:
        raise BadInput(f"CPU {cpu} is not available. Choose from {sorted(allowed)}.")
    prebuilt = builds.check_prebuilt(build) if build else None

    say("Building")
    floors = Floors(builds.build_floors())
    native = Native(prebuilt or builds.build_native())
    _, most_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_descriptors, most_descriptors))
    with TemporaryDirectory(prefix="benchlab-bench-") as scratch:
        project = Project(Path(scratch), repeats, say)
        sections = {part: LAB_PARTS[part](project) for part in chosen if part in LAB_PARTS}
        os.sched_setaffinity(0, allowed - {cpu} or allowed)
        rig = Rig(floors, native, Path(scratch), cpu, repeats, slices, say)
        sections |= {part: PARTS[part](rig) for part in chosen if part in PARTS}

    turns = f" --slices {slices}" if PARTS.keys() & chosen else ""
    command = f"`scripts/bench {' '.join(chosen)} --repeats {repeats}{turns}`"
    facts = {"Command": command, **machine.describe(native.folder, chosen)}
    if as_json:
        print_json(report.as_json(facts, sections))
    else:
        show(report.as_markdown(facts, sections))
