"""The function's answers, from EC2's recorded types and zones, as CloudFormation receives them."""

import ast
import json
import re
import sys
import threading
import time
from datetime import UTC, datetime
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import ModuleType, SimpleNamespace

import boto3
import pytest
from botocore.stub import Stubber

from benchlab.aws import names
from stacks.provider_code import inline_code
from tests.emulator import automation, images

CLASSIC = ["c5n.4xlarge", "c5n.xlarge"]
AL2023 = {name: f"{images.AL2023}-6.12-{name}" for name in ("x86_64", "arm64")}

# The joined file is what Lambda runs, so that is what these tests run.
provider_function = ModuleType("index")
exec(inline_code(), vars(provider_function))


class ResponseUrl(BaseHTTPRequestHandler):
    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        if self.headers["Content-Type"] or len(body) > 4096:
            status = 403
        if status == 200:
            self.server.responses.append(json.loads(body))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def ask(account):
    """Invokes the function and gives its one response."""
    server = HTTPServer(("127.0.0.1", 0), ResponseUrl)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def invoke(
        kind, request="Create", current=None, seconds=240, statuses=(), old=None, **properties
    ):
        server.responses, server.statuses = [], list(statuses)
        echoed = {"StackId": "stack", "RequestId": "request", "LogicalResourceId": "Resource"}
        event = echoed | {
            "RequestType": request,
            "ResourceType": f"Custom::{kind}",
            "ResourceProperties": properties,
            "ResponseURL": f"http://127.0.0.1:{server.server_port}/response",
        }
        event |= {"OldResourceProperties": old} if old else {}
        context = SimpleNamespace(get_remaining_time_in_millis=lambda: seconds * 1000)
        provider_function.handler(
            event | ({"PhysicalResourceId": current} if current else {}), context
        )
        (response,) = server.responses
        assert echoed.items() <= response.items()
        assert response["PhysicalResourceId"] == (current or response["PhysicalResourceId"]) != ""
        return response

    yield invoke
    server.shutdown()
    server.server_close()


@pytest.fixture(autouse=True)
def _in_us_east_1(account, monkeypatch):
    """Its use1-az3 has no c5n."""
    monkeypatch.setattr(boto3, "DEFAULT_SESSION", boto3.Session(region_name="us-east-1"))


def accepted(response):
    assert response["Status"] == "SUCCESS", response
    return response["PhysicalResourceId"]


def refusal(response):
    assert response["Status"] == "FAILED", response
    return response["Reason"]


def make_network(zone_id="use1-az2", gateway=None):
    ec2 = boto3.client("ec2")
    vpc = ec2.create_vpc(CidrBlock="10.9.0.0/16")["Vpc"]["VpcId"]
    subnet = ec2.create_subnet(VpcId=vpc, CidrBlock="10.9.1.0/24", AvailabilityZoneId=zone_id)
    subnet_id = subnet["Subnet"]["SubnetId"]
    group = ec2.create_security_group(VpcId=vpc, GroupName=vpc, Description="mine")["GroupId"]
    if gateway == "internet":  # In the VPC's main table, which a subnet uses by default.
        (main,) = ec2.describe_route_tables(Filters=[{"Name": "vpc-id", "Values": [vpc]}])[
            "RouteTables"
        ]
        igw = ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
        ec2.create_route(
            RouteTableId=main["RouteTableId"], DestinationCidrBlock="0.0.0.0/0", GatewayId=igw
        )
    elif gateway == "nat":
        table = ec2.create_route_table(VpcId=vpc)["RouteTable"]["RouteTableId"]
        ec2.associate_route_table(RouteTableId=table, SubnetId=subnet_id)
        nat = ec2.create_nat_gateway(SubnetId=subnet_id, ConnectivityType="public")["NatGateway"]
        ec2.create_route(
            RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", NatGatewayId=nat["NatGatewayId"]
        )
    return {"InstanceTypes": CLASSIC, "SubnetId": subnet_id, "SecurityGroupId": group}


class TestZone:
    def test_skips_a_zone_that_lacks_one_of_the_types(self, ask, monkeypatch):
        offers = {"a": {"use1-az1", "use1-az3"}, "b": {"use1-az2", "use1-az3"}}
        monkeypatch.setattr(provider_function, "zones_offering", lambda _, name: offers[name])
        assert accepted(ask("Zone", InstanceTypes=["a", "b"])) == "use1-az3"

    @pytest.mark.parametrize("zone", ["use1-az2", "us-east-1b"])
    def test_takes_an_id_or_a_name(self, ask, zone):
        assert accepted(ask("Zone", InstanceTypes=CLASSIC, Zone=zone)) == "use1-az2"

    @pytest.mark.parametrize(
        ("zone", "cause"),
        [("use1-az3", "does not offer c5n"), ("eu-west-1a", "us-east-1 has no zone eu-west-1a")],
    )
    def test_refuses_a_zone_with_those_that_fit(self, ask, zone, cause):
        reason = refusal(ask("Zone", InstanceTypes=CLASSIC, Zone=zone))
        assert cause in reason
        assert reason.endswith("one of: use1-az1 (us-east-1a), use1-az2 (us-east-1b).")

    def test_refuses_types_that_no_zone_offers(self, ask):
        assert "No zone of us-east-1" in refusal(ask("Zone", InstanceTypes=["c99n.large"]))

    def test_an_update_stays_in_a_zone_that_is_not_the_first_choice(self, ask):
        assert accepted(ask("Zone", InstanceTypes=CLASSIC)) == "use1-az1"
        assert accepted(ask("Zone", "Update", "use1-az2", InstanceTypes=CLASSIC)) == "use1-az2"

    def test_an_update_that_no_longer_fits_says_how_to_move(self, ask):
        reason = refusal(ask("Zone", "Update", "use1-az3", InstanceTypes=CLASSIC))
        assert "The lab is in use1-az3" in reason
        assert "Set zone to one of: use1-az1" in reason


class TestOwnSubnet:
    @pytest.mark.parametrize(("gateway", "public"), [("internet", "true"), ("nat", "false")])
    def test_a_public_address_only_behind_an_internet_gateway(self, ask, gateway, public):
        response = ask("Zone", **make_network(gateway=gateway))
        assert accepted(response) == "use1-az2"
        assert response["Data"]["NeedsPublicAddress"] == public
        assert response["Data"]["SubnetCidr"] == "10.9.1.0/24"

    def test_no_way_out(self, ask):
        assert "no route out" in refusal(ask("Zone", **make_network()))

    def test_in_a_zone_without_the_types(self, ask):
        reason = refusal(ask("Zone", **make_network("use1-az3", "internet")))
        assert "does not offer c5n.4xlarge and c5n.xlarge. Zones that do: use1-az1" in reason

    def test_in_another_zone_than_asked(self, ask):
        assert "not in use1-az1" in refusal(ask("Zone", Zone="use1-az1", **make_network()))

    @pytest.mark.parametrize("key", ["SubnetId", "SecurityGroupId"])
    def test_a_wrong_id_is_refused_with_the_right_one(self, ask, key):
        network = make_network(gateway="internet")
        assert network[key] in refusal(ask("Zone", **network | {key: "x-01234567"}))


class TestBlockPublicAccess:
    INGRESS, BOTH = "block-ingress", "block-bidirectional"

    @pytest.fixture
    def blocked(self, account):
        return partial(account.block_public_access, region="us-east-1")

    @staticmethod
    def exclusion(id_, mode="allow-bidirectional", state="create-complete"):
        arn = f"arn:aws:ec2:us-east-1:000000000000:{id_.partition('-')[0]}/{id_}"
        return {"ResourceArn": arn, "InternetGatewayExclusionMode": mode, "State": state}

    @pytest.mark.parametrize("mode", [INGRESS, BOTH])
    def test_a_new_vpc_is_refused_and_a_running_lab_is_not(self, ask, blocked, mode):
        with blocked(mode):
            assert "Set subnet_id" in refusal(ask("Zone", InstanceTypes=CLASSIC))
            assert accepted(ask("Zone", "Update", "use1-az2", InstanceTypes=CLASSIC))

    def test_a_denied_question_stops_nothing(self, ask, blocked):
        with blocked("denied"):
            assert accepted(ask("Zone", InstanceTypes=CLASSIC))

    @pytest.mark.parametrize(
        ("gateway", "mode", "excluded", "how", "passes"),
        [
            ("internet", INGRESS, None, {}, False),
            ("internet", INGRESS, "SubnetId", {}, True),
            ("internet", BOTH, "VpcId", {}, True),
            ("internet", BOTH, "VpcId", {"state": "delete-complete"}, False),
            ("internet", INGRESS, "VpcId", {"mode": "allow-egress"}, False),
            ("nat", INGRESS, None, {}, True),
            ("nat", BOTH, None, {}, False),
            ("nat", BOTH, "VpcId", {"mode": "allow-egress"}, True),
        ],
    )
    def test_an_own_subnet(self, ask, blocked, gateway, mode, excluded, how, passes):
        network = make_network(gateway=gateway)
        subnet = provider_function.find_subnet(boto3.client("ec2"), network["SubnetId"])
        # Those of other VPCs fill the first page.
        exclusions = [self.exclusion(f"vpc-{number}") for number in range(2)]
        if excluded:
            exclusions.append(self.exclusion(subnet[excluded], **how))
        with blocked(mode, *exclusions):
            response = ask("Zone", **network)
        if passes:
            assert accepted(response)
        else:
            assert f"({mode}), so hosts in {network['SubnetId']}" in refusal(response)


class TestImage:
    @pytest.mark.parametrize(
        ("name", "architecture"),
        [("c5n.xlarge", "x86_64"), ("c5n.metal", "x86_64"), ("c6gn.xlarge", "arm64")],
    )
    def test_follows_the_types_architecture(self, ask, name, architecture):
        response = ask("Image", Role="server", InstanceType=name, Parameters=AL2023)
        assert accepted(response) == images.PUBLIC_PARAMETERS[AL2023[architecture]]
        assert response["Data"] == {"RootDeviceName": "/dev/xvda", "RootVolumeGiB": "20"}

    def test_an_own_image_keeps_its_root_device_and_size(self, ask):
        response = ask(
            "Image", Role="server", InstanceType="c5n.9xlarge", Cpus="2x2", Ami=images.OWN_LARGE
        )
        assert accepted(response) == images.OWN_LARGE
        assert response["Data"] == {"RootDeviceName": "/dev/sda1", "RootVolumeGiB": "50"}

    def test_an_update_keeps_the_image_though_a_newer_one_exists(self, ask):
        host = {"Role": "server", "InstanceType": "c5n.xlarge", "Parameters": AL2023}
        assert accepted(ask("Image", "Update", images.OWN_LARGE, **host)) == images.OWN_LARGE

    @pytest.mark.parametrize(
        ("fault", "reason"),
        [
            ({"Ami": images.OWN_ARM}, "Choose an x86_64 image, or a server_type such as c6gn"),
            ({"Ami": "ami-01234567"}, "sees no ami-01234567 in us-east-1"),
            ({"Ami": images.OWN_PENDING}, "is pending"),
            ({"Ami": images.OWN_WITHOUT_ENA}, "ENA"),
            ({"Ami": images.OWN_WITH_KEPT_VOLUME}, "/dev/sdf"),
            ({"Parameters": {"x86_64": "/aws/service/gone"}}, "Set another os or kernel"),
            ({"InstanceType": "c5n.99xlarge"}, "c5n.9xlarge, c5n.large, c5n.metal, c5n.xlarge"),
            ({"InstanceType": "t3.large"}, "cannot join a cluster placement group"),
            ({"InstanceType": "c4.large"}, "not a Nitro type"),
            ({"InstanceType": "c5n.9xlarge", "Cpus": "7x2"}, "cores: 2, 4, 6, 8, 10"),
            ({"InstanceType": "c6gn.xlarge", "Cpus": "2x2"}, "threads: 1."),
        ],
    )
    def test_refusals(self, ask, fault, reason):
        host = {"Role": "server", "InstanceType": "c5n.xlarge", "Parameters": AL2023}
        assert reason in refusal(ask("Image", **host | fault))

    def test_the_key_pair_must_exist(self, ask):
        boto3.client("ec2").create_key_pair(KeyName="laptop")
        host = {"Role": "server", "InstanceType": "c5n.xlarge", "Parameters": AL2023}
        accepted(ask("Image", KeyName="laptop", **host))
        assert "It has: laptop" in refusal(ask("Image", KeyName="Laptop", **host))


class TestBucket:
    def test_is_emptied_on_delete_alone_and_past_one_page(self, ask):
        s3 = boto3.client("s3")
        s3.create_bucket(Bucket="full")
        for number in range(1001):
            s3.put_object(Bucket="full", Key=f"run/{number}")
        accepted(ask("BucketEmptier", Bucket="full"))
        accepted(ask("BucketEmptier", "Update", "full", Bucket="full"))
        assert s3.list_objects_v2(Bucket="full")["IsTruncated"]
        accepted(ask("BucketEmptier", "Delete", "full", Bucket="full"))
        assert s3.list_objects_v2(Bucket="full")["KeyCount"] == 0

    def test_may_be_gone_already(self, ask):
        accepted(ask("BucketEmptier", "Delete", "gone", Bucket="gone"))

    def test_an_object_that_stays_is_named(self, ask, monkeypatch):
        s3 = boto3.client("s3")
        monkeypatch.setattr(boto3, "client", lambda *_, **__: s3)
        with Stubber(s3) as stub:
            stub.add_response("list_objects_v2", {"Contents": [{"Key": "kept"}]})
            stub.add_response("delete_objects", {"Errors": [{"Key": "kept", "Message": "Denied"}]})
            assert "s3://b/kept: Denied" in refusal(ask("BucketEmptier", "Delete", "b", Bucket="b"))


class TestSweeps:
    def test_take_only_guarddutys_things_from_the_labs_vpc_and_only_on_delete(self, ask):
        ec2 = boto3.client("ec2")
        ours, theirs = (ec2.create_vpc(CidrBlock="10.0.0.0/24")["Vpc"]["VpcId"] for _ in range(2))
        in_the_way = automation.add_endpoint(ec2, ours)
        automation.add_endpoint(ec2, ours, tag="Somebodys")
        automation.add_endpoint(ec2, theirs)
        before = automation.endpoints_and_groups(ec2)

        accepted(ask("VpcSweeper", "Update", accepted(ask("VpcSweeper", VpcId=ours)), VpcId=ours))
        assert automation.endpoints_and_groups(ec2) == before
        for _ in range(2):
            assert "Reason" not in ask("VpcSweeper", "Delete", ours, VpcId=ours)
            assert automation.endpoints_and_groups(ec2) == before - in_the_way

    def test_wait_for_the_endpoint_to_let_go_of_its_group(self, ask, monkeypatch):
        ec2 = boto3.client("ec2")
        monkeypatch.setattr(boto3, "client", lambda *_, **__: ec2)
        monkeypatch.setattr(provider_function, "GROUP_PAUSES", (0, 0, 0))
        group = {"GroupId": "sg-1", "VpcId": "vpc-1", "Tags": [{"Key": "GuardDutyManaged"}]}
        with Stubber(ec2) as stub:
            stub.add_response("describe_vpc_endpoints", {"VpcEndpoints": []})
            stub.add_response("describe_security_groups", {"SecurityGroups": [group]})
            for _ in range(2):
                stub.add_client_error("delete_security_group", "DependencyViolation")
            stub.add_response("delete_security_group", {}, {"GroupId": "sg-1"})
            accepted(ask("VpcSweeper", "Delete", "vpc-1", VpcId="vpc-1"))
            stub.assert_no_pending_responses()

    def test_detach_a_companys_policy_and_leave_it_to_its_other_roles(self, ask):
        iam = boto3.client("iam")
        for role in ("lab", "other"):
            iam.create_role(RoleName=role, AssumeRolePolicyDocument=automation.POLICY)
        own, added = (automation.add_policies(iam, "lab", name) for name in ("own", "added"))
        iam.attach_role_policy(RoleName="other", PolicyArn=added)

        def attached(role):
            found = iam.list_attached_role_policies(RoleName=role)["AttachedPolicies"]
            return {each["PolicyArn"] for each in found}

        accepted(ask("RoleSweeper", Role="lab", OwnPolicies=[own, "own"]))
        assert attached("lab") == {own, added}
        accepted(ask("RoleSweeper", "Delete", "lab", Role="lab", OwnPolicies=[own, "own"]))
        assert (attached("lab"), attached("other")) == ({own}, {added})
        assert iam.list_role_policies(RoleName="lab")["PolicyNames"] == ["own"]

    def test_never_hold_up_a_deletion(self, ask, monkeypatch):
        refused = ask("RoleSweeper", "Delete", "gone", Role="gone", OwnPolicies=[])
        assert (refused["Status"], "NoSuchEntity" in refused["Reason"]) == ("SUCCESS", True)

        release = threading.Event()
        hanging = {"Custom::VpcSweeper": lambda _: release.wait()}
        monkeypatch.setattr(provider_function, "SWEEPS", hanging)
        seconds = provider_function.SECONDS_TO_RESPOND + 0.1
        response = ask("VpcSweeper", "Delete", "vpc-1", seconds=seconds, VpcId="vpc-1")
        release.set()
        accepted(response)


class TestAlwaysResponds:
    @pytest.mark.parametrize("kind", ["Zone", "Image"])
    def test_to_the_delete_after_a_failed_create(self, ask, kind):
        failed = ask(kind)
        assert "KeyError" in refusal(failed)
        accepted(ask(kind, "Delete", failed["PhysicalResourceId"]))

    def test_with_the_start_of_a_long_error_from_aws(self, ask, monkeypatch):
        ec2 = boto3.client("ec2")
        monkeypatch.setattr(boto3, "client", lambda *_, **__: ec2)
        with Stubber(ec2) as stub:
            message = '"\N{EM DASH}\x01' * 5000
            stub.add_client_error("describe_availability_zones", "UnauthorizedOperation", message)
            assert "UnauthorizedOperation" in refusal(ask("Zone", InstanceTypes=CLASSIC))

    def test_before_lambda_ends_work_that_hangs(self, ask, monkeypatch):
        release = threading.Event()
        monkeypatch.setattr(provider_function, "empty_bucket", lambda _: release.wait())
        seconds = provider_function.SECONDS_TO_RESPOND + 0.1
        response = ask("BucketEmptier", "Delete", "b", seconds=seconds, Bucket="b")
        release.set()
        assert "did not answer in time" in refusal(response)

    def test_again_when_the_response_is_lost(self, ask):
        accepted(ask("BucketEmptier", statuses=[503], Bucket="b"))


class TestDeadline:
    CREATED = int(datetime(2030, 1, 1, 12, tzinfo=UTC).timestamp())

    @pytest.fixture
    def at(self, ask, monkeypatch):
        """The deadline that is answered so many minutes after noon, when the lab was created."""

        def deadline(minutes, ttl, was=None):
            now = SimpleNamespace(time=lambda: self.CREATED + minutes * 60, sleep=time.sleep)
            monkeypatch.setattr(provider_function, "time", now)
            new, old = (
                {"Schedule": "benchlab-1"} | ({"TtlSeconds": str(each * 60)} if each else {})
                for each in (ttl, was)
            )
            update = {"request": "Update", "current": f"created-{self.CREATED}", "old": old}
            response = ask("Deadline", **(update if minutes else {}), **new)
            assert accepted(response) == f"created-{self.CREATED}"
            return response["Data"]["At"]

        return deadline

    @pytest.fixture
    def _extended_to_three(self):
        scheduler = boto3.client("scheduler")
        scheduler.create_schedule(
            Name="benchlab-1",
            StartDate=datetime(2030, 1, 1, 15, tzinfo=UTC),
            ScheduleExpression="rate(5 minutes)",
            FlexibleTimeWindow={"Mode": "OFF"},
            Target={"Arn": "arn:aws:target", "RoleArn": "arn:aws:iam::123456789012:role/r"},
        )
        yield
        scheduler.delete_schedule(Name="benchlab-1")

    @pytest.mark.parametrize(
        ("minutes", "ttl", "was", "expected"),
        [
            (0, 60, None, "13:00"),
            (30, 60, 60, "13:00"),
            (30, 120, 60, "14:00"),
            (30, 60, None, "13:00"),
            (50, 20, 60, "13:00"),
            (300, 60, None, "17:10"),
        ],
    )
    def test_counts_from_creation_with_ten_minutes_notice(self, at, minutes, ttl, was, expected):
        assert at(minutes, ttl, was) == f"2030-01-01T{expected}:00.000Z"

    def test_none(self, at):
        assert at(0, None) == at(30, None, was=60) == "none"

    @pytest.mark.usefixtures("_extended_to_three")
    def test_an_extension_lasts_until_the_ttl_changes(self, at):
        assert at(30, 60, was=60) == "2030-01-01T15:00:00.000Z"
        assert at(30, 90, was=60) == "2030-01-01T13:30:00.000Z"

    @pytest.mark.parametrize("current", ["created-1", "not-created"])
    def test_never_holds_up_a_deletion(self, ask, current):
        accepted(ask("Deadline", "Delete", current, TtlSeconds="3600", Schedule="benchlab-1"))


@pytest.mark.parametrize("name", ["DEADLINE_FORMAT", "LEAST_NOTICE_SECONDS", "NO_DEADLINE"])
def test_what_it_cannot_import_it_repeats_faithfully(name):
    assert getattr(provider_function, name) == getattr(names, name)


def test_the_joined_file_imports_nothing_that_lambda_lacks():
    imported = set()
    for node in ast.parse(inline_code()).body:
        if isinstance(node, ast.Import):
            imported |= {each.name for each in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported.add(node.module)
    packages = {name.partition(".")[0] for name in imported}
    assert packages - sys.stdlib_module_names == {"boto3", "botocore"}


def test_no_module_replaces_a_name_of_another_in_the_joined_file():
    found = re.findall(r"^(?:def (\w+)|class (\w+)|(\w+)(?::.*)? = )", inline_code(), re.M)
    defined = ["".join(groups) for groups in found]
    assert {"handler", "Refusal", "ANSWERS"} <= set(defined)
    assert sorted(defined) == sorted(set(defined))
