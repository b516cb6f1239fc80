"""The command line of scripts/smoke."""

from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchlab.aws.session import Session
from benchlab.cli.options import AsJson, Profile, Yes
from benchlab.cli.output import confirm, print_json, say
from benchlab.errors import BadInput, BenchlabError
from benchlab.lifecycle.preflight.account import identify
from smoke.plan import check_and_price
from smoke.run import Result, create_and_measure
from smoke.suite import ANY_PREFIX, PREFIX, Suite, load_suite
from smoke.sweep import sweep

app = typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False, add_completion=False)


@app.command()
def smoke(
    preset: Annotated[list[str] | None, typer.Option(help="Only this test. Repeatable.")] = None,
    region: Annotated[
        list[str] | None, typer.Option(help="In place of each test's regions. Repeatable.")
    ] = None,
    stage: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Only write the folder for plain taskcat.")
    ] = None,
    clean: Annotated[
        bool, typer.Option("--clean", help="Only remove what any smoke test has left.")
    ] = False,
    profile: Profile = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Create the labs of .taskcat.yml on AWS, measure in each, and remove them."""
    suite = load_suite(preset or [], region or [])
    if stage:
        if stage.exists() and any(stage.iterdir()):
            raise BadInput(f"{stage} is not empty, and taskcat uploads all of it. Choose another.")
        _stage(suite, stage)
        return
    # One for each region, which checks its name.
    session, *_ = (Session(region=name, profile=profile) for name in suite.regions)
    account, _ = identify(session)
    if clean:
        places = ", ".join(suite.regions)
        confirm(f"Remove all of {PREFIX}-TOKEN-* from account {account}, in {places}?", yes=yes)
        _sweep(session, suite, ANY_PREFIX)
        return

    check_and_price(suite, session, account, say)
    results = [Result(lab.region, lab.settings.preset) for lab in suite.labs]
    with TemporaryDirectory(prefix="benchlab-smoke-") as staging:
        _stage(suite, Path(staging))
        confirm("Start them?", yes=yes)
        try:
            out = Path("runs", suite.prefix)
            create_and_measure(suite, Path(staging), session, account, results, out)
        finally:
            try:
                _sweep(session, suite, suite.prefix)
            finally:
                _show(results, as_json)
    if failed := [f"{each.preset} in {each.region}" for each in results if not each.passed]:
        raise BenchlabError(f"Failed: {', '.join(failed)}.")


def _stage(suite: Suite, folder: Path) -> None:
    from smoke.staging import stage  # The CDK takes seconds to import.

    say(f"Synthesizing into {folder}")
    stage(suite, folder)


def _sweep(session: Session, suite: Suite, prefix: str) -> None:
    again = " ".join(["scripts/smoke --clean", *(f"--region {name}" for name in suite.regions)])
    say(f"Removing stacks, roles and buckets. If this is cut short: {again}")
    if problems := sweep(session, suite.regions, prefix, say):
        say("\n".join(f"  {problem}" for problem in problems))
        raise BenchlabError(f"Part of the smoke test may remain.\nMend the above, then: {again}")
    say(f"Nothing remains in {', '.join(suite.regions)}.")


def _show(results: list[Result], as_json: bool) -> None:
    results = sorted(results, key=lambda result: (result.region, result.preset))
    if as_json:
        print_json([asdict(result) for result in results])
        return
    print(f"\n{'Region':15} {'Preset':15} Result {'Req/s':>10}")
    for each in results:
        rate = f"{each.requests_per_second:,.0f}" if each.requests_per_second else ""
        verdict = "pass" if each.passed else "FAIL"
        print(f"{each.region:15} {each.preset:15} {verdict:6} {rate:>10}  {each.detail}")
