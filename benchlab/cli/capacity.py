"""benchlab capacity"""

from typing import TYPE_CHECKING, Annotated

import typer

from benchlab.cli import labs, measuring
from benchlab.cli.ending import Down
from benchlab.cli.options import AsJson, Overrides, Profile, Region, Yes
from benchlab.errors import BadInput

if TYPE_CHECKING:
    from benchlab.model.plan import Plan


def capacity_command(
    context: typer.Context,
    experiment: measuring.Experiment = "http",
    p99: Annotated[
        str | None,
        typer.Option("--p99", metavar="TIME", help="The latency limit, such as 1ms or 500us."),
    ] = None,
    on: labs.On = labs.LabKind.local,
    steps: measuring.Steps = None,
    server: measuring.Servers = None,
    baseline: measuring.BaselineOption = None,
    duration: measuring.Duration = None,
    out: labs.Out = None,
    resume: labs.Resume = None,
    take_over: labs.TakeOver = False,
    down: Down = False,
    overrides: Overrides = None,
    region: Region = None,
    profile: Profile = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Find the highest fixed rate that keeps a latency limit."""
    from benchlab.cli.running import Options, carry_out
    from benchlab.designs.capacity import Capacity, parse_limit

    def plan_of(source: str) -> "Plan":
        if p99 is None and not resume:
            raise BadInput("--p99 is missing. Give the latency limit, as in --p99 1ms.")
        limit = None if p99 is None else parse_limit(p99, labs.reply_timeout_seconds(on))
        plan = measuring.plan_of(source, server, baseline, None, duration, steps, design=Capacity)
        return plan.having(capacity=limit, metric_asked="rate")

    options = Options(on, out, resume, take_over, down, overrides, region, profile, yes, as_json)
    carry_out(context, experiment, plan_of, options)
