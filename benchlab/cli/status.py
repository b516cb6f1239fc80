"""benchlab status"""

from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from benchlab.cli.options import AsJson, Overrides, Profile, Region, lab_name
from benchlab.cli.output import print_json, say
from benchlab.durations import format_seconds
from benchlab.errors import BenchlabError

if TYPE_CHECKING:
    from benchlab.lifecycle.status import HostStatus, LabStatus

# Enabled in every account of AWS's main partition.
ANY_REGION = "us-east-1"


def status_command(
    every: Annotated[bool, typer.Option("--all", help="Every lab in every region.")] = False,
    overrides: Overrides = None,
    region: Region = None,
    profile: Profile = None,
    as_json: AsJson = False,
) -> None:
    """Show the AWS lab's time left, cost so far and hosts."""
    from benchlab.aws.clock import REAL_TIME
    from benchlab.aws.session import NoRegion, Session
    from benchlab.aws.stack import find_stack, require_lab
    from benchlab.lifecycle.status import everywhere, status_of, with_tunings

    labs: list[LabStatus] = []
    unsearched: dict[str, str] = {}
    if every:
        try:
            session = Session(region=region, profile=profile)
        except NoRegion:
            session = Session(region=ANY_REGION, profile=profile)
        labs, unsearched = everywhere(session)
        nothing = "No lab was found." if unsearched else "There is no lab in any region."
    else:
        name, session = lab_name(overrides), Session(region=region, profile=profile)
        if stack := find_stack(session, name):
            require_lab(stack)
            labs = [with_tunings(session, stack, status_of(session, stack), REAL_TIME)]
        nothing = f"There is no lab named {name} in {session.region}. --all looks everywhere."

    for place, cause in unsearched.items():
        say(f"Not searched: {place}. {cause}")
    if as_json:
        print_json({"labs": [asdict(lab) for lab in labs], "unsearched_regions": unsearched})
    else:
        print("\n\n".join(map(describe_lab, labs)) or nothing, flush=True)
    if unsearched:
        raise BenchlabError(
            f"{len(unsearched)} of the regions could not be searched, and may hold a lab.\n"
            "Use a profile that may list their stacks, unless your organization has closed them."
        )


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M %Z}"


def describe_lab(lab: "LabStatus") -> str:
    from benchlab.aws.prices import dollars

    lines = [f"{lab.name} in {lab.region}: {lab.state}"]
    if lab.deadline:
        left = format_seconds(lab.seconds_left or 0)
        lines.append(f"  Time left: {left}, until {local_time(lab.deadline)}")
    if lab.hosts:
        so_far, rate = dollars(lab.dollars_so_far), dollars(lab.dollars_per_hour)
        lines.append(f"  Cost so far: about {so_far}, at {rate} an hour")
        lines.append(f"  Prices: {lab.price_source} ({lab.price_date})")
    lines += [f"  {h.role}  {h.id}  {h.type}  {h.state}  {_tuning(h)}" for h in lab.hosts]
    if not lab.hosts and not lab.warnings:
        lines.append("  No host is running.")
    return "\n".join(lines + [f"  Warning: {warning}" for warning in lab.warnings])


def _tuning(host: "HostStatus") -> str:
    if not host.tuning_verified:
        return f"tuning at first boot: {host.tuning}"
    return f"tuning: {host.tuning}" + (
        f", except {', '.join(host.differs)}" if host.differs else ""
    )
