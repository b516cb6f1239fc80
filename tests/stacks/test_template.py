"""What the emulator ignores is asserted on the template."""

import json
import re
import shlex
from functools import cache

import cfnlint.api
import pytest

from benchlab import user_data
from benchlab.aws.names import FIRST_RESOURCES
from benchlab.bundle import Bundle, build_bundle
from benchlab.errors import BenchlabError
from benchlab.roles import MOST_CLIENTS
from benchlab.settings.presets import PRESETS
from benchlab.settings.tags import MOST_TAGS
from stacks import boot_script, lab_stack
from stacks.provider_code import inline_code
from tests.emulator.offline import offline_account
from tests.stacks import synthesis
from tests.stacks.reading import flat, made_before, only, outputs, properties, statements, variables

OWN_SUBNET = {"subnet_id": "subnet-01234567", "security_group_id": "sg-01234567"}
SSH = {"key_name": "laptop", "ssh_cidr": "203.0.113.7/32"}
COMPANY = {"qualifier": "corp", "permissions_boundary": "it/Limit", "tags": "Team=web"}
VARIANTS = {name: {"preset": name} for name in PRESETS} | {
    "debian": {"os": "debian"},
    "no-ttl": {"ttl": "none"},
    "own-subnet": OWN_SUBNET,
    "ssh": SSH,
    "own-subnet-ssh": OWN_SUBNET | SSH,
    "company": COMPANY,
    "ami": {"ami": "ami-01234567", "zone": "use2-az2", "name": "Second"},
}
ROLES = ("server", "client")
WAIT, HANDLE = "AWS::CloudFormation::WaitCondition", "AWS::CloudFormation::WaitConditionHandle"
ATTACHMENT = "AWS::EC2::NetworkInterfaceAttachment"

synthesize = cache(synthesis.synthesize)


@pytest.fixture(autouse=True, scope="module")
def _offline(tmp_path_factory):
    with offline_account(tmp_path_factory.mktemp("offline")):
        yield


@pytest.fixture(params=VARIANTS)
def lab(request):
    return synthesize(**VARIANTS[request.param])


def test_passes_cfn_lint(lab):
    assert cfnlint.api.lint(json.dumps(lab.template), regions=["us-east-2"]) == []


def test_survives_cloudformation_which_mangles_anything_but_ascii(lab):
    assert json.dumps(lab.template, ensure_ascii=False).isascii()


def test_hosts_are_clustered_encrypted_and_on_imdsv2(lab):
    group, placement = only(lab, "AWS::EC2::PlacementGroup")
    assert placement["Strategy"] == "cluster"
    for role in ROLES:
        host, (image, _) = properties(lab, role), lab.of_host(role, "Custom::Image")
        assert host["PlacementGroupName"] == {"Ref": group}
        assert host["MetadataOptions"]["HttpTokens"] == "required"
        assert host["ImageId"] == {"Ref": image}
        (root,) = host["BlockDeviceMappings"]
        assert root == {
            "DeviceName": {"Fn::GetAtt": [image, "RootDeviceName"]},
            "Ebs": {
                "VolumeSize": {"Fn::GetAtt": [image, "RootVolumeGiB"]},
                "VolumeType": "gp3",
                "Encrypted": True,
                "DeleteOnTermination": True,
            },
        }


def test_checks_routes_and_rights_come_before_either_host(lab):
    resources = lab.template["Resources"]
    later = {"AWS::EC2::Instance", WAIT, HANDLE, "AWS::S3::BucketPolicy", ATTACHMENT}
    needed = {id_ for id_, resource in resources.items() if resource["Type"] not in later}
    for role in ROLES:
        assert needed <= made_before(lab, lab.of_host(role)[0])


def test_hosts_build_in_parallel_and_each_is_waited_for(lab):
    assert not lab.resources(WAIT).keys() & made_before(lab, lab.of_host("client")[0])
    for role in ROLES:
        (host, body), (handle, _) = lab.of_host(role), lab.of_host(role, HANDLE)
        assert "CreationPolicy" not in body
        assert lab.of_host(role, WAIT)[1]["DependsOn"] == [host]
        assert properties(lab, role, WAIT)["Handle"] == {"Ref": handle}
        assert variables(lab, role)["SIGNAL_URL"] == f"${{{handle}}}"


def test_nothing_is_kept_or_looked_up_again(lab):
    # An attachment ends with its instance.
    things = [each for each in lab.template["Resources"].values() if each["Type"] != ATTACHMENT]
    assert {each.get("DeletionPolicy") for each in things} == {None, "Delete"}
    assert list(lab.template["Parameters"]) == ["BootstrapVersion"]
    assert not lab.resources("AWS::EC2::NatGateway")


@pytest.mark.parametrize(
    ("preset", "server", "client"),
    [
        ("classic", ("c5n.xlarge",), ("c5n.4xlarge",)),
        ("isolated-server", ("c5n.9xlarge", 2, 2), ("c5n.4xlarge",)),
        ("isolated", ("c5n.9xlarge", 2, 2), ("c5n.9xlarge", 8, 2)),
        ("icelake", ("c6in.xlarge",), ("c6in.4xlarge",)),
        ("graviton", ("c6gn.xlarge",), ("c6in.4xlarge",)),
        ("bypass", ("c6in.8xlarge",), ("c6gn.8xlarge",)),
    ],
)
def test_presets(preset, server, client):
    lab = synthesize(preset=preset)
    for role, (name, *cpus) in zip(ROLES, (server, client), strict=True):
        host = properties(lab, role)
        assert (
            host["InstanceType"] == properties(lab, role, "Custom::Image")["InstanceType"] == name
        )
        assert host.get("CpuOptions", {}) == dict(
            zip(("CoreCount", "ThreadsPerCore"), cpus, strict=False)
        )
    assert set(only(lab, "Custom::Zone")[1]["InstanceTypes"]) == {server[0], client[0]}


@pytest.mark.parametrize(
    ("settings", "architecture", "parameter"),
    [
        ({}, "x86_64", "ami-amazon-linux-latest/al2023-ami-kernel-6.12-x86_64"),
        ({"kernel": "6.1"}, "arm64", "ami-amazon-linux-latest/al2023-ami-kernel-6.1-arm64"),
        ({"os": "debian"}, "x86_64", "debian/release/13/latest/amd64"),
        ({"os": "debian"}, "arm64", "debian/release/13/latest/arm64"),
    ],
)
def test_images_are_of_a_pinned_series(settings, architecture, parameter):
    for role in ROLES:
        image = properties(synthesize(**settings), role, "Custom::Image")
        assert image["Parameters"][architecture] == f"/aws/service/{parameter}"


def test_an_own_image_is_for_the_server_alone():
    lab = synthesize(**VARIANTS["ami"])
    assert properties(lab, "server", "Custom::Image")["Ami"] == "ami-01234567"
    assert "Ami" not in properties(lab, "client", "Custom::Image")


def test_the_subnet_is_in_the_checked_zone():
    lab = synthesize(**VARIANTS["ami"])
    zone, asked = only(lab, "Custom::Zone")
    assert asked["Zone"] == "use2-az2"
    assert only(lab, "AWS::EC2::Subnet")[1]["AvailabilityZoneId"] == {"Ref": zone}


def test_only_the_hosts_and_asked_for_ssh_can_connect(lab):
    group, rules = only(lab, "AWS::EC2::SecurityGroup")
    between = only(lab, "AWS::EC2::SecurityGroupIngress")[1]
    assert (
        flat(between["GroupId"])
        == flat(between["SourceSecurityGroupId"])
        == f"${{{group}.GroupId}}"
    )
    assert between["IpProtocol"] == "-1"
    opened = [
        (r["FromPort"], r["ToPort"], r["CidrIp"]) for r in rules.get("SecurityGroupIngress", [])
    ]
    has_key = properties(lab, "client").get("KeyName") == "laptop"
    assert opened == ([(22, 22, "203.0.113.7/32")] if has_key else [])


def test_an_own_subnet_keeps_its_own_rules_for_the_way_out():
    lab = synthesize(**VARIANTS["own-subnet-ssh"])
    zone, (group, rules) = only(lab, "Custom::Zone")[0], only(lab, "AWS::EC2::SecurityGroup")
    assert not lab.resources("AWS::EC2::VPC")
    assert [flat(r["CidrIp"]) for r in rules["SecurityGroupEgress"]] == [f"${{{zone}.SubnetCidr}}"]
    (interface,) = properties(lab, "server")["NetworkInterfaces"]
    assert interface["SubnetId"] == "subnet-01234567"
    assert list(map(flat, interface["GroupSet"])) == [f"${{{group}.GroupId}}", "sg-01234567"]
    assert flat(interface["AssociatePublicIpAddress"]) == f"${{{zone}.NeedsPublicAddress}}"
    assert "PublicIp" not in json.dumps(lab.template["Outputs"])


def test_the_bucket_is_private_encrypted_and_tls_only():
    lab = synthesize()
    name, bucket = only(lab, "AWS::S3::Bucket")
    assert list(bucket["PublicAccessBlockConfiguration"].values()) == [True] * 4
    assert "AES256" in json.dumps(bucket["BucketEncryption"])
    (rule,) = only(lab, "AWS::S3::BucketPolicy")[1]["PolicyDocument"]["Statement"]
    assert (rule["Effect"], rule["Condition"]) == (
        "Deny",
        {"Bool": {"aws:SecureTransport": "false"}},
    )
    assert only(lab, "Custom::BucketEmptier")[1]["Bucket"] == {"Ref": name}


def test_a_host_may_read_the_bundle_and_no_other_object():
    lab = synthesize()
    allowed = {s["Action"]: s for s in statements(lab, "HostProfile")[1] if s["Effect"] == "Allow"}
    assert allowed.keys() == {"s3:GetObject", "kms:Decrypt"}
    url = r"https://(.+)\.s3\.\$\{AWS::Region\}\.\$\{AWS::URLSuffix\}/([0-9a-f]{64}\.gz)"
    bucket, key = re.fullmatch(url, variables(lab, "server")["BUNDLE_URL"]).groups()
    arn = f"arn:${{AWS::Partition}}:s3:::{bucket}/{key}"
    assert flat(allowed["s3:GetObject"]["Resource"]) == arn
    context = allowed["kms:Decrypt"]["Condition"]["StringEquals"][
        "kms:EncryptionContext:aws:s3:arn"
    ]
    assert arn in map(flat, context)


def test_the_function_has_the_rights_for_its_calls_and_none_to_make_a_log_group():
    role, granted = statements(synthesize(), "Provider")
    for policy in synthesize().resources("AWS::IAM::Policy").values():
        granted = granted + policy["Properties"]["PolicyDocument"]["Statement"]
    assert "ManagedPolicyArns" not in role
    actions = set(re.findall(r'"(\w+:[A-Z]\w+)"', json.dumps([s["Action"] for s in granted])))
    code = inline_code()
    calls = {
        *(("ec2", call) for call in re.findall(r'(?:ec2\.|")((?:describe|delete)_\w+)', code)),
        *(("iam", call) for call in re.findall(r'(?:iam\.|")(\w+_role_polic\w+)', code)),
    }
    others = {"scheduler:GetSchedule", "ssm:GetParameter", "s3:ListBucket", "s3:DeleteObject"}
    assert actions == others | {f"{name}:{call.title().replace('_', '')}" for name, call in calls}


def test_the_asset_is_the_bundle_that_the_hosts_expect():
    lab, bundle = synthesis.synthesize(), build_bundle()
    assert lab.bundle.read_bytes() == bundle.content
    assert variables(lab, "server")["BUNDLE_SHA256"] == bundle.sha256


def test_boot_variables():
    lab = synthesize(tuning="unsafe")
    server, client = (variables(lab, role) for role in ROLES)
    assert (server["ROLE"], server["TUNING"], server["SERVER_ADDRESS"]) == ("server", "unsafe", "")
    assert (client["ROLE"], client["TUNING"]) == ("client", "client")
    assert client["SERVER_ADDRESS"] == f"${{{lab.of_host('server')[0]}.PrivateIp}}"
    assert server["SSM_AGENT_URL"] == (
        "https://s3.${AWS::Region}.${AWS::URLSuffix}/amazon-ssm-${AWS::Region}/latest"
    )


def test_user_data_that_fits_only_with_short_tokens_is_refused(monkeypatch, tmp_path):
    (tmp_path / "bootstrap.sh").write_text(
        "#!/bin/bash\n" + "#" * (boot_script.USER_DATA_LIMIT - 2000)
    )
    (tmp_path / "expiry.sh").touch()
    monkeypatch.setattr(user_data, "USERDATA", tmp_path)
    with pytest.raises(BenchlabError, match=r"can reach 17,\d{3} bytes; EC2 takes 16,384"):
        synthesis.synthesize()


def test_synthesis_is_deterministic():
    assert synthesis.synthesize().template == synthesis.synthesize().template


def replaced_roles(old, new):
    kinds = ("AWS::EC2::Instance", HANDLE, WAIT, "Custom::Image")
    roles = []
    for role in ROLES:
        (replaced,) = {old.of_host(role, kind)[0] != new.of_host(role, kind)[0] for kind in kinds}
        if replaced:
            roles.append(role)
        else:
            assert properties(old, role) == properties(new, role)
    return tuple(roles)


@pytest.mark.parametrize(
    ("change", "roles"),
    [
        ({"tuning": "unsafe"}, ROLES),
        ({"server_cpus": "2x1"}, ROLES),
        ({"kernel": "6.1"}, ROLES),
        ({"ami": "ami-01234567"}, ROLES),
        ({"zone": "use2-az2"}, ROLES),
        ({"key_name": "desktop"}, ROLES),
        (OWN_SUBNET, ROLES),
        ({"client_type": "c5n.9xlarge"}, ("client",)),
        ({"ssh_cidr": "198.51.100.0/24", "server_host": "mine"}, ()),
        ({"ttl": "3h"}, ()),
        ({"ttl": "none"}, ()),
    ],
)
def test_a_changed_host_is_replaced_with_its_handle_and_wait(change, roles):
    assert replaced_roles(synthesize(**SSH), synthesize(**SSH | change)) == roles


def test_each_added_client_is_like_the_first_and_nothing_else_changes():
    one, three = synthesize(**SSH), synthesize(**SSH, clients=3)
    old, new = one.template["Resources"], three.template["Resources"]
    deadline, expiry = only(three, "Custom::Deadline")
    assert [id_ for id_ in old if old[id_] != new[id_]] == [deadline]
    assert len(set(expiry["Hosts"])) == 4
    assert outputs(one).items() <= outputs(three).items()
    assert len(new) == len(old) + 6

    first_id, first = one.of_host("client")
    for name in ("client2", "client3"):
        added = {new[id_]["Type"]: id_ for id_ in new.keys() - old if id_.startswith(name.title())}
        host, wait = added["AWS::EC2::Instance"], new[added[WAIT]]
        assert (wait["DependsOn"], wait["Properties"]["Handle"]) == ([host], {"Ref": added[HANDLE]})
        # So it has the first's group, deadline tag, power-off and place in the order.
        assert json.dumps(new[host]) == (
            json.dumps(first)
            .replace(one.of_host("client", HANDLE)[0], added[HANDLE])
            .replace('client"', f'{name}"')
            .replace("HOST='client'", f"HOST='{name}'")
            .replace(f'tuning", "Value": "{name}"', 'tuning", "Value": "client"')
        )
        for key in ("InstanceId", "Shell", "Ssh"):
            expected = outputs(one)[f"Client{key}"].replace(first_id, host)
            assert outputs(three)[name.title() + key] == expected


def test_the_most_clients_pass_cfn_lint_with_its_size_limits():
    lab = synthesize(**SSH, clients=MOST_CLIENTS)
    assert len(lab.resources("AWS::EC2::Instance")) == len(lab.resources(WAIT)) == 1 + MOST_CLIENTS
    assert cfnlint.api.lint(json.dumps(lab.template, indent=1), regions=["us-east-2"]) == []


def test_changed_source_replaces_both_hosts(monkeypatch):
    old = synthesize()
    monkeypatch.setattr(lab_stack, "build_bundle", lambda: Bundle(b"edited"))
    assert replaced_roles(old, synthesis.synthesize()) == ROLES


@pytest.mark.parametrize("edited", ["bootstrap.sh", "expiry.sh"])
def test_a_changed_boot_script_replaces_both_hosts(monkeypatch, tmp_path, edited):
    old = synthesize()
    for name in ("bootstrap.sh", "expiry.sh"):
        text = (user_data.USERDATA / name).read_text()
        (tmp_path / name).write_text(text + "true\n" * (name == edited))
    monkeypatch.setattr(user_data, "USERDATA", tmp_path)
    assert replaced_roles(old, synthesis.synthesize()) == ROLES


@pytest.mark.parametrize("variant", ["classic", "no-ttl"])
def test_the_resources_that_mark_a_lab_come_before_its_hosts(variant):
    lab = synthesize(**VARIANTS[variant])
    server, _ = lab.of_host("server")
    assert {only(lab, kind)[0] for kind in FIRST_RESOURCES} <= made_before(lab, server)


def test_a_move_makes_a_new_vpc_and_placement_group():
    for kind in ("AWS::EC2::VPC", "AWS::EC2::PlacementGroup"):
        assert only(synthesize(), kind)[0] != only(synthesize(**VARIANTS["ami"]), kind)[0]


def test_a_companys_qualifier_boundary_and_tags_reach_everything():
    lab = synthesize(**COMPANY)
    assert "hnb659fds" not in json.dumps(lab.template)
    assert "//cdk-corp-assets-" in variables(lab, "server")["BUNDLE_URL"]
    roles = lab.resources("AWS::IAM::Role").values()
    assert {flat(role["Properties"]["PermissionsBoundary"]) for role in roles} == {
        "arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/it/Limit"
    }
    tagged = [
        {tag["Key"]: tag["Value"] for tag in resource["Properties"]["Tags"]}
        for resource in lab.template["Resources"].values()
        if "Tags" in resource.get("Properties", {})
    ]
    assert {tags["Team"] for tags in tagged} == {"web"}
    assert max(map(len, tagged)) - 1 + MOST_TAGS == 50


def test_a_lab_without_a_placement_group_has_other_hosts():
    lab = synthesize(placement_group=False)
    assert "PlacementGroup" not in json.dumps([properties(lab, role) for role in ROLES])
    assert lab.resources("AWS::EC2::PlacementGroup") == {}
    assert replaced_roles(synthesize(), lab) == ROLES


def test_of_a_companys_settings_only_another_qualifier_replaces_the_hosts():
    assert replaced_roles(synthesize(), synthesize(**COMPANY)) == ROLES
    same = synthesis.synthesize(**COMPANY | {"qualifier": "hnb659fds"})
    assert all(same.of_host(role)[0] == synthesize().of_host(role)[0] for role in ROLES)


def test_a_metal_client_does_not_change_a_wait_that_is_over():
    old, new = synthesize(), synthesize(client_type="c5n.metal")
    assert properties(old, "server", WAIT) == properties(new, "server", WAIT)
    assert int(properties(new, "client", WAIT)["Timeout"]) > 3600


def test_a_client_waits_as_long_as_its_metal_server():
    lab = synthesize(server_type="c5n.metal")
    assert all(int(properties(lab, role, WAIT)["Timeout"]) > 3600 for role in ROLES)
    assert variables(lab, "client")["READY_SECONDS"] == properties(lab, "server", WAIT)["Timeout"]


def test_outputs():
    lab = synthesize()
    (server, _), (client, _) = (lab.of_host(role) for role in ROLES)
    assert outputs(lab).items() >= {
        ("ServerInstanceId", f"${{{server}}}"),
        ("ClientInstanceId", f"${{{client}}}"),
        ("ServerAddress", f"${{{server}.PrivateIp}}"),
        ("Bucket", f"${{{only(lab, 'AWS::S3::Bucket')[0]}}}"),
        ("NextCommand", "scripts/benchlab run --on aws -c name=benchlab --region ${AWS::Region}"),
    }
    assert shlex.split(outputs(lab)["ClientShell"]) == [
        *("aws", "ssm", "start-session", "--target", f"${{{client}}}"),
        *("--region", "${AWS::Region}", "--document-name", "AWS-StartInteractiveCommand"),
        *("--parameters", "command=cd && bash -l"),
    ]


def test_commands_name_a_lab_that_has_a_name():
    printed = outputs(synthesize(**VARIANTS["ami"]))
    assert " -c name=Second " in printed["NextCommand"]
    assert printed["StopTheBill"] == "scripts/benchlab down -c name=Second --region ${AWS::Region}"


@pytest.mark.parametrize(("tuning", "off"), [("stock", False), ("extreme", True), ("unsafe", True)])
def test_the_line_on_mitigations_follows_the_tuning(tuning, off):
    whose = "Every host's" if off else "The client's"
    assert f"{whose} CPU mitigations are OFF" in outputs(synthesize(tuning=tuning))["Mitigations"]
