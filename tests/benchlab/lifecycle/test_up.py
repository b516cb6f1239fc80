"""cdk is acted out here, to meet each of EC2's refusals. tests/emulator runs the real one."""

import pytest

from benchlab.lifecycle import cdk
from benchlab.lifecycle.failures import Kind, classify
from benchlab.lifecycle.up import EXPLANATIONS
from tests.fake_aws.account import DENIED, EXPIRED, THROTTLED

pytest_plugins = ["tests.fake_aws.fixtures"]

PING = """[ "$*" = "-U -q -i 0 -s 18 -w 10 10.0.0.10" ] || exit 2
echo "rtt min/avg/max/mdev = 0.030/$(head -n 1 {0})/0.900/0.004 ms, ipg/ewma 0.051/0.042 ms"
sed -i 1d {0}"""


def from_ec2(message):
    return (
        f'Resource handler returned message: "{message} (Service: Ec2, Status Code: 400, '
        'Request ID: 1)" (RequestToken: 2, HandlerErrorCode: GeneralServiceException)'
    )


def no_capacity(zone, suggested="us-east-2a, us-east-2b, us-east-2c"):
    return from_ec2(
        f"We currently do not have sufficient c5n.4xlarge capacity in the Availability Zone you "
        f"requested ({zone}). You can currently get c5n.4xlarge capacity by not specifying an "
        f"Availability Zone in your request or choosing {suggested}."
    )


REASONS = {
    Kind.FREE_PLAN: from_ec2("The specified instance type is not eligible for Free Tier."),
    Kind.QUOTA: from_ec2("You have requested more vCPU capacity than your current vCPU limit of 5"),
    Kind.UNVERIFIED: from_ec2("Your request for resources in this region is being validated"),
    Kind.UNSUPPORTED_ZONE: from_ec2(
        "Your requested instance type (c5n.xlarge) is not supported in your requested "
        "Availability Zone (us-east-2b)."
    ),
    Kind.CAPACITY: no_capacity("us-east-2b"),
    Kind.HOST: "WaitCondition received failed message: 'server failed at build: no liburing.h'",
    Kind.SILENT_HOST: "WaitCondition timed out. Received 0 conditions when expecting 1",
    Kind.OTHER: from_ec2("The maximum number of VPCs has been reached."),
}


class Cdk:
    def __init__(self, account):
        self.account, self.did, self.outcomes = account, [], []
        self.ends_as, self.grouped = "ROLLBACK_COMPLETE", []

    def bootstrap(self, session, account_id, settings):
        self.did.append("bootstrap")

    def deploy(self, session, settings):
        self.did.append(settings.zone)
        self.grouped.append(settings.placement_group)
        outcome = self.outcomes.pop(0) if self.outcomes else None
        if callable(outcome):
            return outcome()
        self.account.deploy(settings.name)
        if outcome:
            self.account.ec2.instances.clear()
            stack = self.account.cloudformation
            stack.status = self.ends_as
            stack.add_event("CREATE_FAILED", "Resource creation cancelled")
            stack.add_event("CREATE_FAILED", outcome)
            stack.add_event(self.ends_as, "The following resource(s) failed to create")
        return not outcome


@pytest.fixture
def pings(on_hosts, tmp_path):
    """Sets the round trips, in milliseconds, of one lab after another."""
    file = tmp_path / "pings"
    on_hosts("ping", PING.format(file))
    return lambda *times: file.write_text("".join(f"{time}\n" for time in times))


@pytest.fixture(autouse=True)
def acted(account, monkeypatch, pings):
    account.remove_lab()
    pings(0.042)
    acted = Cdk(account)
    monkeypatch.setattr(cdk, "bootstrap", acted.bootstrap)
    monkeypatch.setattr(cdk, "deploy", acted.deploy)
    return acted


def test_it_plans_asks_deploys_and_times_the_round_trip(benchlab, acted):
    done = benchlab("up", "--json", "-c", "name=mine", answers="y")
    assert (done.status, acted.did) == (0, [None])
    assert done.err.index("Worst case") < done.err.index("Start it, at $2.01 an hour?")
    assert "Stop the bill:  benchlab down -c name=mine --region us-east-2" in done.err
    assert (done.data["round_trip_us"], done.data["name"]) == (42, "mine")


def test_it_prices_and_deploys_the_experiments_own_preset(account, benchlab, monkeypatch):
    deployed = []

    def deploy(session, settings):
        deployed.append(settings.as_overrides()["server_type"])
        account.deploy()
        return True

    for types in account.ec2.offers.values():
        types |= {"m6idn.4xlarge", "c6gn.4xlarge"}
    monkeypatch.setattr(cdk, "deploy", deploy)
    done = benchlab("up", "tls", answers="y")
    assert (done.status, deployed) == (0, ["m6idn.4xlarge"])
    assert done.err.index("the preset tls") < done.err.index("Start it, at $")


def test_the_next_command_measures_what_was_planned(benchlab):
    done = benchlab("up", "frameworks", "--server", "gin", "--rounds", "1", "--yes")
    assert "Measure:        benchlab run frameworks --server gin --rounds 1 --on aws" in done.err


@pytest.mark.parametrize(("answers", "status"), [("n", 1), (None, 2)])
def test_nothing_starts_without_a_yes(benchlab, acted, answers, status):
    assert (benchlab("up", answers=answers).status, acted.did) == (status, [])


def test_nothing_starts_after_a_failed_check(account, benchlab, acted):
    account.service_quotas.applied.clear()
    done = benchlab("up", "--yes")
    assert (done.status, acted.did) == (1, [])
    assert "quota" in done.error


@pytest.mark.parametrize(
    ("options", "answers", "did"),
    [([], "yy", ["bootstrap", None]), ([], "yn", []), (["--yes"], None, ["bootstrap", None])],
)
def test_it_bootstraps_if_agreed(account, benchlab, acted, options, answers, did):
    account.ssm.parameters.clear()
    assert "administrator rights" in benchlab("up", *options, answers=answers).err
    assert acted.did == did


@pytest.mark.parametrize("kind", Kind)
def test_each_refusal_has_its_own_message(account, benchlab, acted, kind):
    account.ec2.offers = {"use2-az1": account.ec2.offers["use2-az1"]}
    acted.outcomes = [REASONS[kind]]
    done = benchlab("up", "--yes")
    cause, remedy = EXPLANATIONS[kind]
    assert (done.status, acted.did) == (1, [None])
    assert done.error.startswith(cause)
    assert done.error.endswith(f"\n{remedy} Nothing is running.\n")
    assert not any(noise in done.error for noise in ("Request", "cancelled", "handler"))


def test_a_quota_outranks_a_lack_of_capacity():
    assert classify([REASONS[Kind.CAPACITY], REASONS[Kind.QUOTA]]).kind is Kind.QUOTA


def test_no_capacity_offers_the_zone_that_ec2_suggests_and_then_the_rest(benchlab, acted):
    acted.outcomes = [no_capacity("us-east-2b", "us-east-2a"), no_capacity("us-east-2a")]
    done = benchlab("up", answers="yyy")
    assert (done.status, acted.did) == (0, [None, "use2-az3", "use2-az2"])
    assert "Give later deploys -c zone=use2-az2" in done.err


def test_no_zone_is_tried_twice_even_if_ec2_names_none(benchlab, acted):
    acted.outcomes = [from_ec2("Insufficient capacity.")] * 9
    done = benchlab("up", "--yes")
    assert (done.status, acted.did) == (1, [None, "use2-az2", "use2-az3"])


def test_when_every_zone_is_full_it_offers_a_lab_without_the_group(benchlab, acted):
    acted.outcomes = [from_ec2("Insufficient capacity.")] * 4
    done = benchlab("up", answers="yyyyy")
    assert (done.status, acted.did) == (0, [None, "use2-az2", "use2-az3", None, "use2-az2"])
    assert acted.grouped == [True, True, True, False, False]
    assert done.err.index("can hide the later steps' gains") < done.err.index("less accurate lab")
    assert "Give later deploys -c placement_group=false" in done.err


@pytest.mark.parametrize(("options", "answers"), [(["--yes"], None), ([], "yyyn")])
def test_the_group_is_dropped_only_if_the_user_says(benchlab, acted, options, answers):
    acted.outcomes = [from_ec2("Insufficient capacity.")] * 3
    done = benchlab("up", *options, answers=answers)
    assert (done.status, acted.grouped) == (1, [True] * 3)
    assert "with -c placement_group=false" in done.err


def test_a_lab_without_the_group_has_nothing_more_to_give_up(benchlab, acted):
    acted.outcomes = [from_ec2("Insufficient capacity.")] * 9
    done = benchlab("up", "-c", "placement_group=false", answers="yyy")
    assert (done.status, acted.grouped) == (1, [False] * 3)
    assert done.err.index("Without a placement group") < done.err.index("Start it")


def test_yes_does_not_leave_a_zone_that_the_user_chose(benchlab, acted):
    acted.outcomes = [no_capacity("us-east-2b")]
    done = benchlab("up", "--yes", "-c", "zone=us-east-2b")
    assert acted.did == ["us-east-2b"]
    assert "-c zone=use2-az2" in done.error


def test_a_rollback_that_failed_is_said_to_bill(benchlab, acted):
    acted.outcomes, acted.ends_as = [REASONS[Kind.HOST]], "ROLLBACK_FAILED"
    assert "may be billing; to end it: benchlab down" in benchlab("up", "--yes").error


def test_a_stack_that_is_not_a_lab_is_safe_even_if_the_plan_could_not_look(
    account, benchlab, acted
):
    account.deploy()
    account.cloudformation.description = "The shop's database"
    account.fail("DescribeStacks", THROTTLED, times=8)
    done = benchlab("up", "--yes")
    assert ("Not checked" in done.err, "not a lab" in done.error, acted.did) == (True, True, [])


@pytest.mark.parametrize("fault", [DENIED, EXPIRED])
def test_no_refusal_of_any_call_ends_in_a_traceback(account, benchlab, pings, fault):
    benchlab("up", "--yes")
    for operation in {call.partition(":")[2] for call in account.calls}:
        account.mend()
        account.remove_lab()
        pings(0.042)
        account.fail(operation, fault, times=99)
        done = benchlab("up", "--yes")
        assert done.status == 0 or done.error


def test_an_earlier_deploys_failure_is_not_blamed(account, benchlab, acted):
    account.deploy()
    account.cloudformation.add_event("UPDATE_FAILED", REASONS[Kind.QUOTA])
    acted.outcomes = [lambda: False]
    assert benchlab("up", "--yes").error.startswith("The deploy failed: cdk's reason is above.")


def test_credentials_that_expire_during_the_deploy(account, benchlab, acted):
    acted.outcomes = [lambda: account.fail("DescribeStacks", EXPIRED, times=9)]
    error = benchlab("up", "--yes").error
    assert "credentials have expired" in error
    assert "It may be running; to end it: benchlab down" in error


def test_ctrl_c_says_that_the_deploy_goes_on(benchlab, acted):
    def interrupt():
        raise KeyboardInterrupt

    acted.outcomes = [interrupt]
    done = benchlab("up", "--yes")
    assert done.status == 130
    assert "may go on in AWS. To end it: benchlab down" in done.err


@pytest.mark.parametrize(
    ("options", "answers", "deploys", "kept"),
    [([], "yy", 2, 50), ([], "yn", 1, 95), (["--yes"], None, 1, 95)],
)
def test_a_slow_pair_is_relaunched_only_if_the_user_says(
    account, benchlab, acted, pings, options, answers, deploys, kept
):
    pings(0.095, 0.050)
    done = benchlab("up", "--json", *options, answers=answers)
    assert (done.status, len(acted.did), done.data["round_trip_us"]) == (0, deploys, kept)
    assert account.calls.count("cloudformation:DeleteStack") == deploys - 1


def test_a_failed_ping_does_not_fail_a_lab_that_is_up(benchlab, on_hosts):
    on_hosts("ping", "echo 'ping: Network is unreachable' >&2; exit 2")
    done = benchlab("up", "--yes")
    assert done.status == 0
    assert "round trip is unchecked. The client could not ping the server: ping: Net" in done.err


def test_static_moderation_is_not_mistaken_for_a_slow_pair(account, benchlab):
    assert benchlab("up", "--yes", "--json", "-c", "tuning=unsafe").data["round_trip_us"] is None
    assert account.client.commands == []


@pytest.mark.parametrize("words", ["frameworks", "--server tserve,nginx"])
def test_the_command_to_measure_keeps_several_servers(benchlab, acted, words):
    assert f"run {words} --on aws" in benchlab("up", *words.split(), "--yes").err
