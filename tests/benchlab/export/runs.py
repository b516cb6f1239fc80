"""Made-up runs, in which each step has the effect that a test gives it."""

import math
from pathlib import Path

from agent.machine import Machine
from agent.tunings import find_tuning
from benchlab.experiments import load_experiment
from benchlab.store.folder import RunFolder
from tests.benchlab.made_up import answers, make_plan, manifest_for, probed, trial

HTTP = load_experiment("http")


def write_run(path, experiment, factors=None, refused=(), untouched=None, cores=None, **options):
    """A step doubles the rate unless `factors` says otherwise. `cores` multiplies the CPU used.

    The host refuses the settings in `refused`, and starts with the values in `untouched`.
    """

    def result(name, value):
        if name in refused:
            return {"status": "unsupported", "detail": "not on this host"}
        if name.startswith("server."):
            return {"status": "possible"}
        tuning = find_tuning(Machine(Path("/nowhere")), name)
        return {"status": "applied", "hazard": tuning.hazard(value)}

    def product(configuration, by_step, default):
        return math.prod((by_step or {}).get(step, default) for step in configuration.steps)

    states = {name: str(value) for name, value in (untouched or {}).items()}
    plan = probed(make_plan(experiment, rounds=5, **options), result, states)
    manifest = manifest_for(plan, shares_machine=True, metric="requests_per_cpu_second")
    folder = RunFolder(path)
    folder.begin(manifest)
    for number in range(1, plan.rounds + 1):
        for each in plan.variants:
            cpu = {"cpu": dict.fromkeys(("process_cores", "host_cores"), product(each, cores, 1))}
            given = answers(1000 * product(each, factors, 2), server=cpu, client=cpu)
            folder.add_trials([trial(given, number, each.name)], manifest)
    return plan
