"""Holds the deploy until a host says that it is ready, or why it failed."""

from aws_cdk import CfnResource, CfnWaitCondition, CfnWaitConditionHandle, Duration
from constructs import Construct

from benchlab.settings import Settings


def time_to_get_ready(settings: Settings) -> Duration:
    """The same for both hosts, since the client waits for the server."""
    # Bare metal can take twenty minutes over each of its two boots.
    has_metal = any(".metal" in name for name in (settings.server_type, settings.client_type))
    return Duration.minutes(70 if has_metal else 30)


class Readiness(Construct):
    """A handle rather than a creation policy: its signal carries a reason, and the instance's
    address is known before the signal, so the client builds while the server does."""

    def __init__(self, scope: Construct) -> None:
        super().__init__(scope, "Ready")
        self.signal_url = CfnWaitConditionHandle(self, "Handle").ref

    def wait_for(self, instance: CfnResource, timeout: Duration) -> None:
        CfnWaitCondition(
            self, "Wait", handle=self.signal_url, count=1, timeout=str(int(timeout.to_seconds()))
        ).node.add_dependency(instance)
