"""The lab's deadline, and the schedule that then deletes the stack."""

from collections.abc import Sequence

from aws_cdk import Aws, Fn, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_scheduler as scheduler
from constructs import Construct

from benchlab.aws.names import SCHEDULE_GROUP, SCHEDULE_PREFIX
from stacks.provider import Provider


def schedule_name() -> str:
    return SCHEDULE_PREFIX + Fn.select(2, Fn.split("/", Aws.STACK_ID))


def scheduler_arn(resource: str) -> str:
    return f"arn:{Aws.PARTITION}:scheduler:{Aws.REGION}:{Aws.ACCOUNT_ID}:{resource}"


def schedule_arn() -> str:
    return scheduler_arn(f"schedule/{SCHEDULE_GROUP}/{schedule_name()}")


class Expiry(Construct):
    def __init__(
        self, scope: Construct, ttl_seconds: int | None, provider: Provider, hosts: Sequence[str]
    ) -> None:
        super().__init__(scope, "Expiry")
        # There even with no ttl, since it remembers when the lab was created.
        self.deadline = provider.resource(
            self,
            "Deadline",
            {
                "TtlSeconds": str(ttl_seconds) if ttl_seconds else None,
                "Schedule": schedule_name(),
                # A change makes it look at the schedule, so a new host gets an extended deadline.
                "Hosts": list(hosts),
            },
        ).get_att_string("At")
        self.role = self._delete_at_deadline() if ttl_seconds else None

    def _delete_at_deadline(self) -> iam.Role:
        this_accounts_schedules = {
            "aws:SourceAccount": Aws.ACCOUNT_ID,
            "aws:SourceArn": scheduler_arn(f"schedule-group/{SCHEDULE_GROUP}"),
        }
        # CloudFormation does the deleting with the role that the deploy attached to the stack.
        delete = iam.PolicyStatement(
            actions=["cloudformation:DeleteStack"], resources=[Aws.STACK_ID]
        )
        role = iam.Role(
            self,
            "Role",
            assumed_by=iam.ServicePrincipal(
                "scheduler.amazonaws.com", conditions={"StringEquals": this_accounts_schedules}
            ),
            inline_policies={"Expiry": iam.PolicyDocument(statements=[delete])},
        )
        scheduler.CfnSchedule(
            self,
            "Schedule",
            name=schedule_name(),
            description=f"Deletes the lab {Aws.STACK_NAME}",
            # It repeats, since a stack that is being updated cannot be deleted.
            schedule_expression="rate(5 minutes)",
            start_date=self.deadline,
            flexible_time_window=scheduler.CfnSchedule.FlexibleTimeWindowProperty(mode="OFF"),
            target=scheduler.CfnSchedule.TargetProperty(
                arn=f"arn:{Aws.PARTITION}:scheduler:::aws-sdk:cloudformation:deleteStack",
                role_arn=role.role_arn,
                # By id, so that it can never delete a later lab of the same name.
                input=Stack.of(self).to_json_string({"StackName": Aws.STACK_ID}),
                # A retry could otherwise land after the deadline had been moved.
                retry_policy=scheduler.CfnSchedule.RetryPolicyProperty(maximum_retry_attempts=0),
            ),
        )
        return role
