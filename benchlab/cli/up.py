"""benchlab up"""

from dataclasses import asdict

from benchlab.cli import measuring
from benchlab.cli.options import AsJson, Overrides, Profile, Region, Yes
from benchlab.cli.output import confirm, offer, print_json, say
from benchlab.cli.plan import describe, refuse
from benchlab.cli.status import describe_lab

BOOTSTRAP = (
    "The CDK must be bootstrapped first. That makes the stack CDKToolkit, which stays: a bucket, "
    "an empty image repository and roles, one of them with administrator rights."
)


def up_command(
    experiment: measuring.Experiment = "http",
    steps: measuring.Steps = None,
    ablate: measuring.Ablate = False,
    server: measuring.Servers = None,
    baseline: measuring.BaselineOption = None,
    rounds: measuring.Rounds = None,
    duration: measuring.Duration = None,
    time: measuring.Time = None,
    whole_trials: measuring.WholeTrials = False,
    overrides: Overrides = None,
    region: Region = None,
    profile: Profile = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Plan, ask, and start the AWS lab."""
    from benchlab.aws.clock import REAL_TIME
    from benchlab.aws.commands import command_line
    from benchlab.aws.prices import dollars
    from benchlab.aws.stack import lab_stack
    from benchlab.lifecycle import cdk
    from benchlab.lifecycle.preflight import check_everything
    from benchlab.lifecycle.status import status_of
    from benchlab.lifecycle.up import Launch
    from benchlab.runner.invocation import server_flag
    from benchlab.settings import parse_overrides

    plan = measuring.plan_of(experiment, server, baseline, rounds, duration, steps, ablate)
    plan = measuring.with_options(plan, time, whole_trials)
    preflight = check_everything(
        parse_overrides(overrides or []), plan, region=region, profile=profile
    )
    say(describe(preflight))
    refuse(preflight.obstacles)
    settings, session, account = preflight.settings, preflight.session, preflight.account
    assert session
    assert account

    confirm(f"Start it, at {dollars(preflight.price.per_hour)} an hour?", yes=yes)
    if preflight.needs_bootstrap:
        say(BOOTSTRAP)
        confirm("Bootstrap?", yes=yes)
        cdk.bootstrap(session, account, settings)
    round_trip = Launch(
        session,
        settings,
        say,
        # --yes agreed to one lab at one price: not to leaving a chosen zone, to a less accurate
        # lab or to a second one.
        agree_to_move=(lambda _: settings.zone is None) if yes else offer,
        agree_to_relaunch=(lambda _: False) if yes else offer,
        agree_to_ungroup=(lambda _: False) if yes else offer,
        clock=REAL_TIME,
    ).run()

    status = status_of(session, lab_stack(session, settings.name))
    if as_json:
        print_json(asdict(status) | {"round_trip_us": round_trip})
    else:
        print(describe_lab(status), flush=True)
    # The time was checked for this run, so the command has each option that shapes it.
    what = [] if experiment == "http" else [experiment]
    if server:
        what += server_flag(plan)
    if ablate:
        what.append("--ablate")
    chosen = ",".join(steps or [])
    given = {"--steps": chosen, "--baseline": baseline, "--rounds": rounds, "--duration": duration}
    given["--time"] = time
    if whole_trials:
        what.append("--whole-trials")
    what += [word for flag, value in given.items() if value for word in (flag, str(value))]
    say(f"\nMeasure:        {command_line(session, settings.name, 'run', *what, '--on', 'aws')}")
    say(f"Stop the bill:  {command_line(session, settings.name, 'down')}")
