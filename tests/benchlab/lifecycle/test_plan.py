import shlex
from datetime import timedelta

import pytest

from benchlab.aws.names import LAB_TAG
from benchlab.aws.prices import price_of
from benchlab.experiments import load_experiment
from benchlab.lifecycle.preflight.data_path import check_data_path
from benchlab.lifecycle.preflight.hardware import burst_note, check_types
from benchlab.paths import PROJECT
from benchlab.settings import Settings
from benchlab.settings.instance_types import known_types
from benchlab.settings.presets import PRESETS
from tests.fake_aws import signature
from tests.fake_aws.account import DENIED, EXPIRED, THROTTLED
from tests.fake_aws.services import ACCOUNT_ID

pytest_plugins = ["tests.fake_aws.fixtures"]

OWN_NETWORK = ("-c", "subnet_id=subnet-01234567", "-c", "security_group_id=sg-01234567")
EVERYTHING_OUT = [{"IpProtocol": "-1", "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}]


@pytest.fixture
def plan(account, benchlab):
    """Gives the checks by name, and holds the exit status and the remedies to them."""
    account.remove_lab()

    def run(*options):
        done = benchlab("plan", "--json", *options)
        checks = {check.pop("name"): check for check in done.data["checks"]}
        assert done.status == any(check["status"] == "failed" for check in checks.values())
        assert all(c["remedy"] for c in checks.values() if c["status"] in ("failed", "warning"))
        return {name: "{status}: {detail} {remedy}".format(**c) for name, c in checks.items()}

    return run


@pytest.fixture
def own_group(account):
    subnet = {"SubnetId": "subnet-01234567", "VpcId": "vpc-1"}
    subnet |= {"AvailabilityZoneId": "use2-az2", "AvailabilityZone": "us-east-2c"}
    group = {"GroupId": "sg-01234567", "VpcId": "vpc-1", "IpPermissionsEgress": EVERYTHING_OUT}
    account.ec2.things |= {"Subnets": [subnet], "SecurityGroups": [group]}
    return group


def test_a_ready_account_passes_and_is_only_read(account, plan):
    checks = plan()
    for name in ("credentials", "bootstrap", "name", "zone", "quota", "node", "time"):
        assert checks[name].startswith("ok"), checks[name]
    assert {call.split(":")[1][:3] for call in account.calls} == {"Des", "Get"}


def test_the_price_is_the_regions_own_with_its_date(account, benchlab):
    account.remove_lab()
    out = benchlab("plan", "-c", "ttl=2h").out
    assert "$2.01 an hour" in out
    assert "Worst case: $4.40, for 2h and the 11m" in out
    assert "AWS's price list for us-east-2 (2026-12-01)" in out


@pytest.mark.parametrize("obstacle", ["denied", "unlisted"])
def test_without_the_price_list_it_says_whose_prices_it_gives(account, benchlab, obstacle):
    if obstacle == "denied":
        account.fail("GetProducts", DENIED)
    else:
        del account.pricing.prices["us-east-2", "c5n.4xlarge"]
    out = benchlab("plan").out
    assert "$1.09 an hour" in out
    assert "us-east-1; us-east-2 may cost more (2026-" in out


def test_an_unknown_price_is_not_shown_as_nothing(account, benchlab):
    done = benchlab("plan", "--json", "-c", "server_type=c9zz.xlarge")
    assert done.data["dollars_per_hour"] is done.data["dollars_worst_case"] is None
    assert "an unknown amount an hour" in benchlab("plan", "-c", "server_type=c9zz.xlarge").out


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_has_a_bundled_price(preset):
    types = [PRESETS[preset][key] for key in ("server_type", "client_type")]
    assert 1 < price_of(types, None, None).per_hour < (8 if preset == "tls-100g" else 4)


@pytest.mark.parametrize("preset", PRESETS)
def test_the_manual_gives_each_presets_price_and_quota(preset):
    types = list(Settings(preset=preset).instance_types.values())
    price, vcpus = price_of(types, None, None), sum(known_types()[name].vcpus for name in types)
    row = f"| `{preset}` | ${price.per_hour:.2f} | ${price.worst_case(3600):.2f} | {vcpus} |"
    assert row in (PROJECT / "docs/cost.md").read_text()


def test_no_ttl_is_priced_by_the_month(signed_in, benchlab, monkeypatch):
    monkeypatch.delenv("AWS_REGION")
    assert "NO LIMIT. With ttl=none it costs $798.90 a month" in benchlab("plan", "-cttl=none").out


@pytest.mark.parametrize(
    ("unset", "check"), [("AWS_ACCESS_KEY_ID", "credentials"), ("AWS_REGION", "region")]
)
def test_with_no_account_it_still_gives_the_plan_and_the_price(
    account, benchlab, monkeypatch, unset, check
):
    monkeypatch.delenv(unset)
    done = benchlab("plan")
    assert "c5n.xlarge, 4 vCPUs" in done.out
    assert "$1.09 an hour" in done.out
    assert "it fits in 1h" in done.out
    assert (done.status, account.calls) == (1, [])
    assert check in done.error


def test_expired_credentials(account, plan):
    account.fail("GetCallerIdentity", EXPIRED, times=9)
    checks = plan()
    assert checks["credentials"].startswith("failed: Your AWS credentials have expired. Sign in")
    assert checks["quota"].startswith("skipped")


@pytest.mark.parametrize(
    ("operation", "check"),
    [
        ("GetParameter", "bootstrap"),
        ("DescribeStacks", "name"),
        ("DescribeInstanceTypeOfferings", "zone"),
        ("DescribeAvailabilityZones", "zone"),
        ("DescribeVpcBlockPublicAccessOptions", "internet"),
        ("GetServiceQuota", "quota"),
        ("DescribeInstances", "quota"),
        ("DescribeCapacityReservations", "quota"),
    ],
)
def test_a_check_that_is_denied_is_a_warning_and_throttling_is_nothing(
    account, plan, operation, check
):
    account.fail(operation, THROTTLED, times=2)
    assert plan()[check].startswith("ok")
    account.fail(operation, DENIED, times=9)
    assert plan()[check].startswith(f"warning: Not checked. AWS denied {operation}")


@pytest.mark.parametrize("mode", ["block-ingress", "block-bidirectional"])
def test_block_public_access_fails_a_new_vpc_and_leaves_a_subnet_to_the_stack(
    account, plan, own_group, mode
):
    assert plan()["internet"].startswith("ok")
    account.ec2.block_public_access = mode
    said = plan()["internet"]
    assert said.startswith(f"failed: VPC Block Public Access is on in us-east-2 ({mode})")
    assert ("NAT gateway" in said) == (mode == "block-ingress")
    assert plan(*OWN_NETWORK)["internet"].startswith("warning")


def test_bootstrap_missing_or_old(account, plan):
    (name,) = account.ssm.parameters
    account.ssm.parameters[name] = "5"
    assert "failed: The CDK's bootstrap is version 5" in plan()["bootstrap"]
    account.ssm.parameters.clear()
    assert plan()["bootstrap"].endswith(f"npx cdk bootstrap aws://{ACCOUNT_ID}/us-east-2")


def test_the_labs_tags_are_suggested_only_for_a_new_bootstrap(account, plan):
    (name,) = account.ssm.parameters
    account.ssm.parameters[name] = "5"
    assert "--tags" not in plan("-c", "tags=Team=Web Ops")["bootstrap"]
    account.ssm.parameters.clear()
    assert plan("-c", "tags=Team=Web Ops")["bootstrap"].endswith(" '--tags=Team=Web Ops'")


def test_a_profile_is_quoted_in_a_remedy(account, plan, tmp_path, signed_in):
    (tmp_path / "credentials").write_text(
        f"[my $(lab)]\naws_access_key_id={signature.ACCESS_KEY}\n"
        f"aws_secret_access_key={signature.SECRET_KEY}\naws_session_token={signature.SESSION_TOKEN}"
    )
    account.deploy()
    account.cloudformation.status = "DELETE_FAILED"
    account.ssm.parameters.clear()
    checks = plan("--profile", "my $(lab)")
    for name in ("bootstrap", "name"):
        assert shlex.split(checks[name].rpartition(": ")[2])[-2:] == ["--profile", "my $(lab)"]


@pytest.mark.parametrize(
    ("status", "description", "expected"),
    [
        ("CREATE_COMPLETE", "benchlab: a lab", "warning: The lab benchlab is running"),
        ("ROLLBACK_COMPLETE", "benchlab: a lab", "ok"),
        ("REVIEW_IN_PROGRESS", "", "ok"),
        ("DELETE_IN_PROGRESS", "benchlab: a lab", "failed"),
        ("CREATE_COMPLETE", "The shop's database", "failed: The stack benchlab is not a lab"),
        ("ROLLBACK_COMPLETE", "The shop's database", "failed: The stack benchlab is not a lab"),
    ],
)
def test_a_stack_of_the_same_name(account, plan, status, description, expected):
    account.deploy()
    account.cloudformation.status, account.cloudformation.description = status, description
    assert plan()["name"].startswith(expected)


class TestZone:
    @pytest.mark.parametrize("zone", ["use2-az3", "us-east-2a"])
    def test_one_that_lacks_a_type_is_refused_with_those_that_have_it(self, account, plan, zone):
        account.ec2.offers["use2-az3"].remove("c5n.4xlarge")
        found = plan("-c", f"zone={zone}")["zone"]
        assert found.startswith("failed")
        assert found.endswith("use2-az1 (us-east-2b), use2-az2 (us-east-2c).")

    def test_a_region_that_lacks_a_type(self, plan):
        assert "does not offer c6gn.xlarge." in plan("-c", "preset=graviton")["zone"]

    def test_types_that_share_no_zone(self, account, plan):
        account.ec2.offers = {"use2-az1": {"c5n.xlarge"}, "use2-az2": {"c5n.4xlarge"}}
        assert plan()["zone"].startswith("failed: No one zone")


class TestQuota:
    def test_a_new_account_gets_the_command_that_asks_for_more(self, account, plan):
        account.service_quotas.applied.clear()
        found = plan()["quota"]
        assert found.startswith("failed: The lab needs 20 vCPUs; quota L-1216C47A is 5, with 0 in")
        assert found.endswith("--quota-code L-1216C47A --desired-value 20 --region us-east-2")

    def test_two_trimmed_9xlarge_hosts_count_72(self, plan):
        assert plan("-c", "preset=isolated")["quota"].startswith("failed: The lab needs 72 vCPUs")

    def test_use_is_on_demand_instances_and_reservations_of_the_same_class(self, account, plan):
        ec2 = account.ec2
        ec2.launch("c5n.9xlarge")
        ec2.launch("c9zz.xlarge", state="pending")
        ec2.launch("c5n.9xlarge", state="stopped")
        ec2.launch("c5n.9xlarge", InstanceLifecycle="spot")
        ec2.launch("g5.xlarge")
        reserved = {"InstanceType": "m5.large", "State": "active", "AvailableInstanceCount": 2}
        ec2.things["CapacityReservations"] = [
            reserved | {"OwnerId": ACCOUNT_ID},
            reserved | {"OwnerId": "999999999999"},
        ]
        assert plan()["quota"].startswith(
            "ok: The lab needs 20 vCPUs; quota L-1216C47A is 64, with 44"
        )
        ec2.launch("t3.micro")
        assert "--desired-value 66" in plan()["quota"]

    def test_another_class_has_its_own(self, plan):
        found = plan("-c", "server_type=g5.xlarge")["quota"]
        assert found.startswith("failed")
        assert "--quota-code L-DB2E81BA --desired-value 4 " in found

    @pytest.mark.parametrize(("owner", "status"), [("benchlab", "warning"), ("other", "failed")])
    def test_the_labs_own_hosts_do_not_block_it(self, account, plan, owner, status):
        account.service_quotas.applied["L-1216C47A"] = 32
        account.ec2.launch("c5n.4xlarge", {LAB_TAG: owner})
        assert plan()["quota"].startswith(status)


class TestOwnNetwork:
    @pytest.mark.parametrize(
        ("ports", "source", "expected"),
        [
            ((22, 22), "0.0.0.0/0", "ok: sg-01234567 has no rule for port 8080; the lab's own"),
            ((8000, 9000), "10.0.0.0/8", "ok: sg-01234567 has a rule for port 8080"),
            ((8080, 8080), "0.0.0.0/0", "warning: sg-01234567 admits port 8080 from anywhere"),
        ],
    )
    def test_the_test_port(self, plan, own_group, ports, source, expected):
        rule = dict(zip(("FromPort", "ToPort"), ports, strict=True))
        own_group["IpPermissions"] = [
            rule | {"IpProtocol": "tcp", "IpRanges": [{"CidrIp": source}]}
        ]
        checks = plan(*OWN_NETWORK)
        assert checks["security group"].startswith(expected)
        assert checks["zone"].startswith("ok")

    @pytest.mark.parametrize(
        ("protocol", "source", "expected"),
        [
            ("tcp", "10.0.0.0/8", "ok: sg-01234567 has no rule for UDP port 8080; the lab's own"),
            ("17", "10.0.0.0/8", "ok: sg-01234567 has a rule for UDP port 8080"),
            ("udp", "0.0.0.0/0", "warning: sg-01234567 admits UDP port 8080 from anywhere"),
        ],
    )
    def test_the_test_port_for_udp(self, plan, own_group, protocol, source, expected):
        rule = {"FromPort": 8080, "ToPort": 8080, "IpRanges": [{"CidrIp": source}]}
        own_group["IpPermissions"] = [rule | {"IpProtocol": protocol}]
        assert plan("udp", *OWN_NETWORK)["security group"].startswith(expected)
        assert plan(*OWN_NETWORK)["security group"].startswith("ok")

    @pytest.mark.parametrize(
        ("change", "cause"),
        [
            ({"IpPermissionsEgress": []}, "lets no HTTPS out"),
            ({"VpcId": "vpc-2"}, "is in vpc-2, and the subnet is in vpc-1"),
            ({"GroupId": "sg-76543210"}, "has no sg-01234567"),
        ],
    )
    def test_a_group_that_cannot_work(self, plan, own_group, change, cause):
        own_group.update(change)
        found = plan(*OWN_NETWORK)["security group"]
        assert found.startswith("failed")
        assert cause in found

    def test_a_subnet_that_cannot_work(self, account, plan, own_group):
        assert "not in use2-az1" in plan(*OWN_NETWORK, "-c", "zone=use2-az1")["zone"]
        account.ec2.offers["use2-az2"].clear()
        assert "which does not offer" in plan(*OWN_NETWORK)["zone"]
        account.ec2.things["Subnets"].clear()
        assert plan(*OWN_NETWORK)["zone"].startswith("failed: us-east-2 has no subnet-01234567")


class TestTypes:
    @pytest.mark.parametrize(
        ("experiment", "preset"), [("udp", "udp"), ("tls", "tls"), ("tls", "tls-100g")]
    )
    def test_its_presets_have_what_an_experiment_needs(self, experiment, preset):
        needy, settings = load_experiment(experiment), Settings(preset=preset)
        assert [check.status for check in check_types(needy, settings)] == ["ok"]
        assert burst_note(needy, settings) is None

    @pytest.mark.parametrize(
        ("experiment", "why", "price", "allowance"),
        [
            ("udp", "c5n.xlarge has 2 cores, and it takes 16", "$3.90", "packet rate"),
            ("tls", "c5n.xlarge has 0 GB of NVMe", "$1.98", "bandwidth"),
        ],
    )
    def test_types_that_were_chosen_are_kept_with_a_warning(
        self, account, benchlab, experiment, why, price, allowance
    ):
        account.remove_lab()
        done = benchlab("plan", experiment, "-c", "preset=classic")
        assert done.status == 0
        for said in (why, f"-c preset={experiment} can", f"{price} an hour", f"its {allowance}"):
            assert said in done.out
        assert "server  c5n.xlarge" in done.out
        assert "isolated-server" not in done.out
        assert why in benchlab("up", experiment, "-c", "preset=classic").err

    @pytest.mark.parametrize(
        ("experiment", "file", "options", "preset"),
        [
            ("udp", "", [], "udp"),
            ("bypass", 'ttl = "2h"', [], "bypass"),
            ("tls", 'preset = "graviton"', ["-c", "Preset="], "tls"),
            ("tls", 'preset = "graviton"', [], "graviton"),
            ("udp", "", ["-c", "client-type=c5n.9xlarge"], "classic"),
            ("udp", 'server_type = "c5n.9xlarge"', [], "classic"),
            ("http", "", [], "classic"),
        ],
    )
    def test_with_none_chosen_they_are_the_experiments(
        self, benchlab, tmp_path, experiment, file, options, preset
    ):
        (tmp_path / "lab.toml").write_text(file)
        assert benchlab("plan", experiment, "--json", *options).data["preset"] == preset

    def test_a_running_labs_are_not_replaced_unannounced(self, account, plan):
        account.deploy()
        assert "REPLACES" not in plan()["name"]
        assert "REPLACES with c6gn.12xlarge and c6in.8xlarge" in plan("udp")["name"]

    def test_cpu_options_count(self, plan):
        found = plan("udp", "-c", "preset=udp", "-c", "server_cpus=16x1")["types"]
        assert found.startswith("warning")
        assert "as 16x1 has 1 thread to a core" in found

    def test_an_experiment_with_no_needs_has_no_such_check(self, plan):
        assert "types" not in plan()


class TestDataPath:
    @pytest.mark.parametrize(
        ("settings", "status", "remedy"),
        [
            ({"preset": "udp", "os": "debian"}, "failed", "-c preset=bypass"),
            ({"preset": "bypass", "os": "al2023"}, "warning", "-c os=debian"),
            ({"preset": "bypass", "server_type": "c5n.4xlarge"}, "ok", ""),
        ],
    )
    def test_bypass_needs_its_preset_and_dpdk_needs_debian(self, settings, status, remedy):
        (check,) = check_data_path("bypass", Settings(**settings))
        assert check.status == status
        assert remedy in check.remedy

    def test_other_experiments_have_no_such_check(self, plan):
        assert "data path" not in plan("udp")


def test_missing_programs(plan, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    checks = plan()
    assert checks["node"].startswith("failed")
    assert checks["plugin"].startswith("warning")
    (tmp_path / "session-manager-plugin").touch(0o755)
    assert plan()["plugin"].startswith("ok")


def test_a_run_that_does_not_fit_is_given_a_ttl_that_does(plan):
    found = plan("--rounds", "30")["time"]
    assert found.startswith("warning")
    ttl = found.partition("Set -c ")[2].partition(",")[0]
    assert plan("--rounds", "30", "-c", ttl)["time"].startswith("ok")


@pytest.mark.parametrize(
    ("minutes_left", "ttl", "status", "room"),
    [(4, "1h", "warning", "3m"), (600, "1h", "ok", "9h59m"), (600, "20m", "warning", "10m")],
)
def test_a_running_lab_is_judged_by_the_deadline_that_it_will_have(
    account, benchlab, plan, minutes_left, ttl, status, room
):
    account.deploy(left=timedelta(minutes=minutes_left))
    found = plan("-c", f"ttl={ttl}")["time"]
    assert found.startswith(status)
    assert f" in {room}, which the lab will have left" in found
    assert f", for {room} and the 11m" in benchlab("plan", "-c", f"ttl={ttl}").out


def test_bare_metal_is_allowed_its_slow_boots(plan):
    assert "it does not fit in 1h" in plan("-c", "server_type=c5n.metal")["time"]


def test_the_default_run_fits_the_default_hour_by_the_sum_that_is_shown(account, benchlab):
    account.remove_lab()
    plan = benchlab("plan", "--json").data
    terms = {term["what"]: (term["count"], term["seconds_each"]) for term in plan["run_terms"]}
    assert (terms["trials"], terms["reboots"]) == ((8 * 14, 0.5 + 12.5), (8 * 2 + 1, 45 + 2 * 3))
    assert terms["their calls"] == (8 * 4, 3 + 2)
    assert plan["run_seconds"] == sum(count * each for count, each in terms.values()) <= 50 * 60
    out = benchlab("plan").out
    assert "17 reboots      x   51 s =    867 s" in out
    assert "isolated-server" in out
