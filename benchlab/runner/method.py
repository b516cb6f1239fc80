"""Chooses between slices and whole trials, and with that a run's default rounds and budget."""

from benchlab.agents import ask_local_agent
from benchlab.analysis.looks import LOOKS
from benchlab.designs import design_of
from benchlab.model.plan import MOST_ROUNDS, Budget, Plan, Slicing
from benchlab.seam import Lab

SHORTEST_TRIAL_SECONDS = 0.2
LEAST_ROUNDS_IN_TIME = 2
"""One round gives no interval, and so no idea of how much time is needed."""
ROUNDS_WANTED, SHARE_MEASURED = 8, 0.3
"""Trials are shortened until a budget has room for about this many rounds."""


def with_method(plan: Plan, lab: Lab | type[Lab] = Lab) -> Plan:
    """Return the plan as it was asked for, with its method and what follows from that.

    It has slices unless it says why it cannot. Only a try-out can show that they suit a server.
    """
    if plan.rounds is None:
        return plan
    rounds, budget, usual = plan.rounds, None, lab.trial_seconds
    plan = plan.having(whole_trials=plan.whole_trials or _obstacle(plan))
    seconds = plan.time_asked
    if not plan.whole_trials:
        names = sorted({name for each in plan.variants for name in each.tunings})
        live = ask_local_agent("live-tunings", {"names": names})["live"] if names else []
        plan, usual = plan.having(slicing=Slicing(live=live)), lab.sliced_trial_seconds
    if seconds:
        budget = Budget(
            seconds=seconds, most_rounds=MOST_ROUNDS if plan.rounds_may_shrink else rounds
        )
        rounds = min(LEAST_ROUNDS_IN_TIME, rounds)
    elif plan.rounds_may_shrink and (plan.slicing or design_of(plan).default_seconds):
        seconds = design_of(plan).default_seconds or lab.budget_seconds
        budget, rounds = Budget(seconds=seconds), LOOKS[0] if seconds else rounds
    if seconds:
        share = round(SHARE_MEASURED * seconds / ROUNDS_WANTED / len(plan.variants), 1)
        usual = min(usual, max(share, SHORTEST_TRIAL_SECONDS))
    return plan.having(
        rounds=rounds, budget=budget, duration_seconds=plan.duration_seconds or usual
    )


def _obstacle(plan: Plan) -> str | None:
    if plan.experiment.protocol != "http":
        return "slices are only for small HTTP requests"
    contained = (name for name, recipe in plan.recipes.items() if recipe.image)
    return next((f"{name} runs in a container" for name in contained), None)
