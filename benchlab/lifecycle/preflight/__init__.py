"""All that can be known about a deploy before it starts. Nothing here changes the account."""

from benchlab.lifecycle.preflight.check import Check
from benchlab.lifecycle.preflight.checklist import Preflight, check_everything

__all__ = ["Check", "Preflight", "check_everything"]
