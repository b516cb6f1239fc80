"""What `up` asks of the cdk command, in an account and a clone that a company has set up."""

import json

import pytest

from benchlab.aws.session import Session
from benchlab.errors import BenchlabError
from benchlab.lifecycle import cdk, cdk_config
from benchlab.settings import Settings
from tests.fake_aws.account import DENIED
from tests.fake_aws.services import ACCOUNT_ID

pytest_plugins = ["tests.fake_aws.fixtures"]

BOUNDARY = {"@aws-cdk/core:permissionsBoundary": {"name": "Limit"}}


@pytest.fixture
def clone(tmp_path, monkeypatch):
    (tmp_path / "clone").mkdir()
    monkeypatch.setattr(cdk_config, "PROJECT", tmp_path / "clone")
    return tmp_path / "clone"


@pytest.fixture(autouse=True)
def ran(account, clone, monkeypatch):
    """The arguments and the cdk.json of each cdk command, by its verb."""
    account.remove_lab()
    account.ssm.parameters.clear()
    commands = {}

    def run(session, arguments, configuration):
        commands[arguments[0]] = arguments, configuration
        if arguments[0] == "deploy":
            account.deploy()
        return True

    monkeypatch.setattr(cdk, "_run", run)
    return commands


@pytest.fixture
def up(benchlab):
    return lambda *options: benchlab("up", "--yes", "-c", "tuning=unsafe", *options)


def bootstrapped(account, qualifier, **stack):
    account.cloudformation.add_toolkit(qualifier, **stack)
    account.ssm.parameters[f"/cdk-bootstrap/{qualifier}/version"] = "28"


def context(ran):
    assert list(ran) == ["deploy"]
    return ran["deploy"][1]["context"]


def test_it_deploys_with_the_qualifier_of_the_existing_bootstrap(account, up, ran):
    bootstrapped(account, "corp")
    done = up()
    assert (done.status, context(ran)["qualifier"]) == (0, "corp")
    assert "the qualifier corp, which plain cdk needs too" in done.err


@pytest.mark.parametrize(
    ("qualifier", "status", "options", "remedy"),
    [
        ("corp", "UPDATE_COMPLETE", ["-c", "qualifier=crop"], "set -c qualifier=corp"),
        (None, "CREATE_COMPLETE", [], "Ask its owner"),
        ("hnb659fds", "CREATE_COMPLETE", [], "Ask its owner"),
        ("corp", "CREATE_IN_PROGRESS", [], "Wait"),
        ("hnb659fds", "ROLLBACK_COMPLETE", [], "Delete its stack"),
    ],
)
def test_it_never_bootstraps_over_a_stack(account, up, ran, qualifier, status, options, remedy):
    account.cloudformation.add_toolkit(qualifier, status)
    done = up(*options)
    assert (done.status, ran) == (1, {})
    assert remedy in done.err


def test_it_does_not_bootstrap_where_it_may_not_look(account, up, ran):
    account.fail("DescribeStacks", DENIED, times=2)
    assert "Not checked. AWS denied DescribeStacks" in up().err
    assert "bootstrap" not in ran


def test_a_bootstrap_that_appears_after_the_plan_is_safe(account, ran):
    account.cloudformation.add_toolkit("corp")
    with pytest.raises(BenchlabError, match="never bootstraps over"):
        cdk.bootstrap(Session(region=None, profile=None), ACCOUNT_ID, Settings())
    assert ran == {}


def test_a_new_region_is_bootstrapped_with_the_chosen_qualifier_and_tags(up, ran):
    assert up("-c", "qualifier=mine", "-c", "tags=Team=Web Ops").status == 0
    assert {"--qualifier=mine", "--tags=Team=Web Ops"} <= set(ran["bootstrap"][0])


def test_the_bootstrap_stack_may_have_another_name(account, up, ran, tmp_path):
    (tmp_path / ".cdk.json").write_text('{"toolkitStackName": "Platform"}')
    bootstrapped(account, "corp", name="Platform")
    up()
    assert context(ran)["qualifier"] == "corp"


@pytest.mark.parametrize("file", ["clone/cdk.json", "clone/cdk.context.json", ".cdk.json"])
def test_cdks_own_context_is_kept(account, up, ran, tmp_path, file):
    bootstrapped(account, "other")
    account.ssm.parameters["/cdk-bootstrap/corp/version"] = "28"
    given = BOUNDARY | {"@aws-cdk/core:bootstrapQualifier": "corp", "tags": {"Team": "web"}}
    content = given if "context" in file else {"context": given}
    (tmp_path / file).write_text(json.dumps(content))
    up()
    assert (context(ran)["qualifier"], context(ran)["tags"]) == ("corp", "Team=web")
    # cdk reads the user's file by itself.
    assert (BOUNDARY.items() <= context(ran).items()) == file.startswith("clone")


def test_c_wins_over_the_context_however_that_spells_a_key(account, up, ran, clone):
    bootstrapped(account, "corp")
    (clone / "cdk.json").write_text('{"context": {"permissions-boundary": "Old"}}')
    up("-c", "permissions_boundary=New")
    assert [value for key, value in context(ran).items() if "boundary" in key] == ["New"]


@pytest.mark.parametrize("content", ["{", "[]", '{"context": "x"}'])
def test_a_broken_file_of_cdks_is_named(up, ran, tmp_path, content):
    (tmp_path / ".cdk.json").write_text(content)
    done = up()
    assert (done.status, ran) == (2, {})
    assert ".cdk.json: " in done.error
