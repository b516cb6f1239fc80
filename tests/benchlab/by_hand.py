"""Single trials on real hosts, outside any run."""

from benchlab.designs.schedule import ScheduledTrial
from benchlab.experiments.model import INSTRUMENT
from benchlab.model.plan import Variant
from benchlab.model.run import Invocation
from benchlab.runner.loop import private_output
from benchlab.runner.manifest import manifest_of
from benchlab.runner.play import play
from benchlab.runner.record import record_trial
from benchlab.store.lines import trial_json


def install(hosts, plan):
    hosts.install(plan.variants[0])


def _scheduled(plan, configuration, **options):
    variant = Variant(**{"load": plan.experiment.load} | dict(configuration))
    return ScheduledTrial(1, variant, **options)


def replies_to(hosts, plan, configuration, seconds, **options):
    scheduled = _scheduled(plan, configuration, **options)
    if hosts.lab.shares_machine:  # A run's probe would leave these out.
        plan = plan.having(client=plan.client.without(INSTRUMENT))
    return play(hosts, plan.having(duration_seconds=seconds), [scheduled])[0]


def line_of(hosts, plan, configuration, seconds, **options):
    """Return the trial as its line in trials.jsonl has it."""
    manifest = manifest_of("by hand", hosts, plan, Invocation())
    replies = replies_to(hosts, plan, configuration, seconds, **options)
    trial = record_trial(_scheduled(plan, configuration, **options), replies, manifest)
    print(*(text for _, text in private_output(trial, replies)), sep="\n")
    return trial_json(trial, manifest) | {"latency_histogram_us": trial.latency_histogram_us}


def lines_of(run):
    return [trial_json(each, run.manifest) for each in run.trials]
