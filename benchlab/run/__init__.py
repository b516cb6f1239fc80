"""A run: from an open lab to a folder of trials."""

from benchlab.run.plan import Plan, make_plan
from benchlab.run.runner import measure

__all__ = ["Plan", "make_plan", "measure"]
