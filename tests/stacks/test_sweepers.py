"""The order and the rights of the sweeps. test_provider_function.py has what they do."""

from functools import cache

from stacks import sweepers
from stacks.provider_function import sweeps
from tests.stacks import synthesis
from tests.stacks.reading import flat, made_before, only

synthesize = cache(synthesis.synthesize)
OWN_SUBNET = {"subnet_id": "subnet-01234567", "security_group_id": "sg-01234567"}


def rights(lab):
    """Each action beyond the function's own policy, with its statement and its policy's id."""
    return {
        action: (statement, logical_id)
        for logical_id, policy in lab.resources("AWS::IAM::Policy").items()
        for statement in policy["Properties"]["PolicyDocument"]["Statement"]
        for action in (
            [statement["Action"]] if isinstance(statement["Action"], str) else statement["Action"]
        )
    }


def test_the_vpc_is_swept_after_the_hosts_and_again_after_the_subnet():
    lab = synthesize()
    (vpc, _), (subnet, _) = only(lab, "AWS::EC2::VPC"), only(lab, "AWS::EC2::Subnet")
    found = lab.resources("Custom::VpcSweeper")
    (last,) = found.keys() & made_before(lab, subnet)
    (first,) = found.keys() - {last}
    assert subnet in made_before(lab, first)
    assert first in made_before(lab, lab.of_host("server")[0])
    assert rights(lab)["ec2:DeleteVpcEndpoints"][1] in made_before(lab, last)
    assert [each["Properties"]["VpcId"] for each in found.values()] == [{"Ref": vpc}] * 2


def test_the_rights_reach_only_guarddutys_things_and_the_hosts_role():
    lab = synthesize()
    granted = {action: statement for action, (statement, _) in rights(lab).items()}
    assert sweepers.GUARDDUTY_TAG == sweeps.GUARDDUTY_TAG
    for action in ("ec2:DeleteVpcEndpoints", "ec2:DeleteSecurityGroup"):
        assert granted[action]["Condition"]["Null"] == {"aws:ResourceTag/GuardDutyManaged": "false"}
    in_vpc = flat(granted["ec2:DeleteSecurityGroup"]["Condition"]["ArnEquals"]["ec2:Vpc"])
    assert in_vpc.endswith(f":vpc/${{{only(lab, 'AWS::EC2::VPC')[0]}}}")
    (role,) = only(lab, "AWS::IAM::InstanceProfile")[1]["Roles"]
    on_roles = {flat(each["Resource"]) for action, each in granted.items() if "iam:" in action}
    assert on_roles == {f"${{{role['Ref']}.Arn}}"}


def test_the_role_is_swept_after_the_hosts_of_all_but_its_own_policies():
    lab = synthesize()
    sweeper, asked = only(lab, "Custom::RoleSweeper")
    role = lab.template["Resources"][asked["Role"]["Ref"]]["Properties"]
    inline = [policy["PolicyName"] for policy in role["Policies"]]
    assert asked["OwnPolicies"] == [*role["ManagedPolicyArns"], *inline]
    assert sweeper in made_before(lab, lab.of_host("server")[0])
    assert rights(lab)["iam:DetachRolePolicy"][1] in made_before(lab, sweeper)


def test_a_users_own_vpc_is_never_swept():
    lab = synthesize(**OWN_SUBNET)
    assert not lab.resources("Custom::VpcSweeper")
    assert {action.partition(":")[0] for action in rights(lab)} == {"iam"}
