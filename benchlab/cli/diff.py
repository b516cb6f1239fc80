"""benchlab diff"""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from benchlab.cli import labs, measuring
from benchlab.cli.ending import Down
from benchlab.cli.options import AsJson, Overrides, Profile, Region, Yes
from benchlab.errors import BadInput, BuildFailed

if TYPE_CHECKING:
    from benchlab.model.plan import Plan

BUILD_FAILED = 7
MARGIN = re.compile(r"(rate|cpu|p99)=(?:(\d{0,4}\.?\d+)%|off)")


def diff_command(
    context: typer.Context,
    base: Annotated[
        str | None, typer.Argument(help="The git revision to compare with, such as main.")
    ] = None,
    head: Annotated[
        str | None, typer.Argument(help="The revision to judge. [default: the working tree]")
    ] = None,
    server: Annotated[
        str | None, typer.Option(help="A server in lab.toml. [default: the only one]")
    ] = None,
    margin: Annotated[
        list[str] | None,
        typer.Option(
            metavar="METRIC=N%",
            help="How much worse rate, cpu or p99 may be, or off. [default: rate=2%,cpu=2%]",
        ),
    ] = None,
    time: measuring.Time = None,
    rate: Annotated[
        str | None,
        typer.Option(
            metavar="N",
            help="Requests per second for the p99. [default: half of the slower side's]",
        ),
    ] = None,
    on: labs.On = labs.LabKind.local,
    rounds: measuring.Rounds = None,
    duration: measuring.Duration = None,
    whole_trials: measuring.WholeTrials = False,
    all_cpus: measuring.AllCpus = False,
    out: labs.Out = None,
    resume: labs.Resume = None,
    take_over: labs.TakeOver = False,
    down: Down = False,
    overrides: Overrides = None,
    region: Region = None,
    profile: Profile = None,
    yes: Yes = False,
    as_json: AsJson = False,
    as_markdown: Annotated[
        bool, typer.Option("--markdown", help="Print a comment for a pull request.")
    ] = False,
) -> None:
    """Find out whether a change made your server slower, in about a minute."""
    from benchlab.cli.running import Options, carry_out
    from benchlab.designs.diff import Diff
    from benchlab.servers.loading import only_own_server

    def plan_of(source: str) -> "Plan":
        if base is None and not resume:
            raise BadInput("BASE is missing. Give the revision to compare with, as in: diff main")
        if as_json and as_markdown:
            raise BadInput("Choose one of --json and --markdown.")
        margins, names = _margins(margin or []), [server or only_own_server()]
        stock = measuring.Baseline.stock
        plan = measuring.plan_of(source, names, stock, rounds, duration, ["none"], design=Diff)
        plan = measuring.with_options(plan, time, whole_trials, rate, all_cpus)
        return Diff.between(plan.having(margins=margins), base or "HEAD", head)

    if resume and not _is_a_diff(resume):
        raise BadInput(f"{resume} is not a diff.\nGo on with it by benchlab run --resume.")
    flags = (take_over, down, overrides, region, profile, yes, as_json, as_markdown)
    try:
        carry_out(context, "http", plan_of, Options(on, out, resume, *flags))
    except BuildFailed as error:
        error.exit_status = BUILD_FAILED
        raise


def _is_a_diff(folder: Path) -> bool:
    from benchlab.store.folder import RunFolder

    return bool(RunFolder(folder).read().manifest.margins)


def _margins(typed: list[str]) -> dict[str, float]:
    from benchlab.designs.diff import DEFAULT_MARGINS

    margins = dict(DEFAULT_MARGINS)
    joined = re.sub(r"\s*=\s*", "=", re.sub(r"\s+%", "%", ",".join(typed).lower()))
    for each in measuring.comma_separated("--margin", [joined]) if typed else []:
        if not (found := MARGIN.fullmatch(each)):
            raise BadInput(
                f"--margin: {each!r} is not a margin.\n"
                "Give rate, cpu or p99 a percentage or off, as in rate=2%,cpu=off,p99=10%."
            )
        if found[2] is None:
            margins.pop(found[1], None)
        elif 0 < (share := float(found[2]) / 100) < (1 if found[1] == "rate" else 100):
            margins[found[1]] = share
        else:
            raise BadInput(
                f"--margin: {each} could never give both a pass and a regression.\n"
                "Give more than 0%, and for the rate less than 100%."
            )
    if not margins:
        raise BadInput("--margin: every metric is off, so anything would pass. Gate at least one.")
    return margins
