"""The one function behind the stack's custom resources. Its code is in provider_function/."""

from collections.abc import Mapping, Sequence

from aws_cdk import CustomResource, Duration, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_s3 as s3
from constructs import Construct

from stacks.findings import accept
from stacks.provider_code import inline_code

EC2_READS = [
    "ec2:DescribeAvailabilityZones",
    "ec2:DescribeImages",
    "ec2:DescribeInstanceTypeOfferings",
    "ec2:DescribeInstanceTypes",
    "ec2:DescribeKeyPairs",
    "ec2:DescribeNatGateways",
    "ec2:DescribeRouteTables",
    "ec2:DescribeSecurityGroups",
    "ec2:DescribeSubnets",
    "ec2:DescribeVpcBlockPublicAccessExclusions",
    "ec2:DescribeVpcBlockPublicAccessOptions",
]


class Provider(Construct):
    def __init__(self, scope: Construct, bucket: s3.IBucket, schedule_arn: str) -> None:
        super().__init__(scope, "Provider")
        public_parameters = Stack.of(self).format_arn(
            service="ssm", account="", resource="parameter/aws/service/*"
        )
        # With no right to write logs, Lambda makes no log group that would outlive the stack.
        rights = [
            iam.PolicyStatement(actions=EC2_READS, resources=["*"]),
            iam.PolicyStatement(actions=["ssm:GetParameter"], resources=[public_parameters]),
            iam.PolicyStatement(actions=["scheduler:GetSchedule"], resources=[schedule_arn]),
            iam.PolicyStatement(actions=["s3:ListBucket"], resources=[bucket.bucket_arn]),
            iam.PolicyStatement(
                actions=["s3:DeleteObject"], resources=[bucket.arn_for_objects("*")]
            ),
        ]
        self._role = iam.Role(
            self,
            "Role",
            assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"),
            inline_policies={"Provider": iam.PolicyDocument(statements=rights)},
        )
        self._function = lambda_.Function(
            self,
            "Function",
            description="Checks a benchlab lab's settings, sets its deadline, clears up after it",
            runtime=lambda_.Runtime.PYTHON_3_13,
            code=lambda_.Code.from_inline(inline_code()),
            handler="index.handler",
            memory_size=512,
            timeout=Duration.minutes(4),
            role=self._role,
        )
        accept(self, "L1", "The runtime is pinned, so that what deploys is what was tested.")
        objects = f"<{Stack.of(self).resolve(bucket.bucket_arn)['Fn::GetAtt'][0]}.Arn>/*"
        parameters = "arn:<AWS::Partition>:ssm:<AWS::Region>::parameter/aws/service/*"
        for resource, reason in {
            "*": "EC2's Describe actions cannot be limited to a resource.",
            parameters: "These are AWS's public parameters, which name the newest images.",
            objects: "It empties the lab's own bucket.",
        }.items():
            accept(self, f"IAM5[Resource::{resource}]", reason)

    def grant(self, scope: Construct, statements: Sequence[iam.PolicyStatement]) -> iam.Policy:
        """Rights to a resource that is made after the function. Their user must depend on them."""
        return iam.Policy(scope, "Rights", statements=list(statements), roles=[self._role])

    def resource(
        self, scope: Construct, kind: str, properties: Mapping[str, object]
    ) -> CustomResource:
        return CustomResource(
            scope,
            kind,
            resource_type=f"Custom::{kind}",
            service_token=self._function.function_arn,
            service_timeout=Duration.minutes(5),
            properties={key: value for key, value in properties.items() if value is not None},
        )
