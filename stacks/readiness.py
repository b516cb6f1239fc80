"""Holds the deploy until a host says that it is ready, or why it failed."""

from aws_cdk import CfnResource, CfnWaitCondition, CfnWaitConditionHandle, Duration
from constructs import Construct

from stacks.host_spec import HostSpec


def time_to_get_ready(*waited_for: HostSpec) -> Duration:
    # Bare metal can take twenty minutes over each of its two boots.
    has_metal = any(".metal" in spec.instance_type for spec in waited_for)
    return Duration.minutes(70 if has_metal else 30)


class Readiness(Construct):
    """A handle rather than a creation policy: its signal carries a reason, and the instance's
    address is known before the signal, so the client builds while the server does."""

    def __init__(self, scope: Construct, timeout: Duration) -> None:
        super().__init__(scope, "Ready")
        self.signal_url = CfnWaitConditionHandle(self, "Handle").ref
        self.seconds = str(int(timeout.to_seconds()))

    def wait_for(self, instance: CfnResource) -> CfnWaitCondition:
        wait = CfnWaitCondition(self, "Wait", handle=self.signal_url, count=1, timeout=self.seconds)
        wait.node.add_dependency(instance)
        return wait
