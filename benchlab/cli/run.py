"""benchlab run"""

from typing import TYPE_CHECKING

import typer

from benchlab.cli import labs, measuring
from benchlab.cli.ending import Down
from benchlab.cli.options import AsJson, Overrides, Profile, Region, Yes

if TYPE_CHECKING:
    from benchlab.model.plan import Plan


def run_command(
    context: typer.Context,
    experiment: measuring.Experiment = "http",
    on: labs.On = labs.LabKind.local,
    steps: measuring.Steps = None,
    ablate: measuring.Ablate = False,
    server: measuring.Servers = None,
    baseline: measuring.BaselineOption = None,
    rounds: measuring.Rounds = None,
    duration: measuring.Duration = None,
    time: measuring.Time = None,
    rate: measuring.Rate = None,
    whole_trials: measuring.WholeTrials = False,
    all_cpus: measuring.AllCpus = False,
    metric: measuring.MetricOption = None,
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
    """Measure what each step of an experiment is worth."""
    from benchlab.cli.running import Options, carry_out

    def plan_of(source: str) -> "Plan":
        plan = measuring.plan_of(source, server, baseline, rounds, duration, steps, ablate)
        plan = measuring.with_options(plan, time, whole_trials, rate, all_cpus)
        return plan.having(metric_asked=metric.value if metric else None)

    options = Options(on, out, resume, take_over, down, overrides, region, profile, yes, as_json)
    carry_out(context, experiment, plan_of, options)
