"""Lets a stack delete itself without a service role, which taskcat does not attach.

CloudFormation then acts with the rights of the schedule's role. A role that deleted itself would
end the stack in DELETE_FAILED, so this one is retained, and its rights are inline: a policy of its
own would be deleted first.
"""

from aws_cdk import Aws, RemovalPolicy
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_s3 as s3

from benchlab.aws.names import LAB_TAG
from stacks.expiry import schedule_arn
from stacks.findings import accept
from stacks.lab_stack import LabStack

# From the delete handlers in CloudFormation's resource schemas.
ANYWHERE = ["ec2:Describe*", "ssm:DescribeAssociation", "ssm:ListAssociations"]
ON_WHAT_HAS_THE_TAG = [
    *("ec2:DeleteInternetGateway", "ec2:DeletePlacementGroup", "ec2:DeleteRoute"),
    *("ec2:DeleteRouteTable", "ec2:DeleteSecurityGroup", "ec2:DeleteSubnet", "ec2:DeleteVpc"),
    *("ec2:DetachInternetGateway", "ec2:DetachVpnGateway", "ec2:DisassociateRouteTable"),
    *("ec2:RevokeSecurityGroupIngress", "ec2:TerminateInstances"),
]
ON_THE_REST = [
    *("iam:DeleteInstanceProfile", "iam:DeleteRole", "iam:DeleteRolePolicy"),
    *("iam:DetachRolePolicy", "iam:GetInstanceProfile", "iam:GetRole"),
    *("iam:ListAttachedRolePolicies", "iam:ListRolePolicies", "iam:RemoveRoleFromInstanceProfile"),
    *("iam:TagRole", "iam:UntagRole"),
    *("lambda:DeleteFunction", "lambda:GetFunction", "lambda:InvokeFunction"),
    *("s3:DeleteBucket", "s3:DeleteBucketPolicy", "s3:GetBucketPolicy", "s3:ListBucket"),
    *("scheduler:DeleteSchedule", "scheduler:GetSchedule"),
]
HAS_AN_ARN = (iam.CfnInstanceProfile, iam.CfnRole, lambda_.CfnFunction, s3.CfnBucket)


def let_it_delete_itself(stack: LabStack, role_path: str) -> None:
    assert stack.expiry.role
    role = stack.expiry.role.node.default_child
    assert isinstance(role, iam.CfnRole)
    arns = [
        part.attr_arn
        for part in stack.node.find_all()
        if isinstance(part, HAS_AN_ARN) and part.node.path != role.node.path
    ]
    statements = [
        iam.PolicyStatement(actions=["cloudformation:DeleteStack"], resources=[Aws.STACK_ID]),
        iam.PolicyStatement(actions=ANYWHERE, resources=["*"]),
        iam.PolicyStatement(
            actions=ON_WHAT_HAS_THE_TAG,
            resources=["*"],
            conditions={"StringEquals": {f"aws:ResourceTag/{LAB_TAG}": Aws.STACK_NAME}},
        ),
        iam.PolicyStatement(actions=ON_THE_REST, resources=[*arns, schedule_arn()]),
    ]
    document = iam.PolicyDocument(statements=statements)
    role.policies = [iam.CfnRole.PolicyProperty(policy_name="Expiry", policy_document=document)]
    role.path = role_path
    role.apply_removal_policy(RemovalPolicy.RETAIN)
    accept(role, "IAM5[Resource::*]", "These only read, or need the lab's tag on the resource.")
    accept(role, "IAM5[Action::ec2:Describe*]", "CloudFormation reads what it is deleting.")
