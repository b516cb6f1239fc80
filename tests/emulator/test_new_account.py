"""The real `up` and cdk, in an emulated account that has no bootstrap yet."""

import pytest

from benchlab.aws.instances import tags_of
from tests.emulator.test_expiry import LAB

pytestmark = pytest.mark.full


def test_a_bootstrap_that_up_makes_has_the_tags_too(account):
    account.benchlab("up", "--yes", *LAB, "-c", "tags=Team=Web Ops,Query=a=b")

    (toolkit,) = account.client("cloudformation").describe_stacks(StackName="CDKToolkit")["Stacks"]
    assert tags_of(toolkit) == {"Team": "Web Ops", "Query": "a=b"}
    assert account.benchlab("down")["remaining"] == []
