"""Whether the region's on-demand vCPU quotas have room for the lab."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from benchlab.aws.commands import with_profile
from benchlab.aws.errors import translated
from benchlab.aws.instances import tags_of
from benchlab.aws.names import LAB_TAG
from benchlab.aws.session import Session
from benchlab.lifecycle.preflight.check import Check
from benchlab.settings.instance_types import known_types

STANDARD = "L-1216C47A"
# By the letters that begin a type's name. Every other series counts as standard.
QUOTAS = {
    "dl": "L-6E869C2A",
    "f": "L-74FC7D96",
    "g": "L-DB2E81BA",
    "gr": "L-DB2E81BA",
    "hpc": "L-F7808C92",
    "inf": "L-1945791B",
    "mac": "dedicated hosts",
    "p": "L-417A185B",
    "trn": "L-2C3B7624",
    "u": "L-43DA4232",
    "vt": "L-DB2E81BA",
    "x": "L-7295265B",
}


@dataclass(frozen=True)
class Use:
    type: str
    count: int
    lab: str | None = None


def quota_code(instance_type: str) -> str:
    return QUOTAS.get(re.split("[^a-z]", instance_type)[0], STANDARD)


def _request_command(session: Session, code: str, vcpus: int) -> str:
    words = ["aws", "service-quotas", "request-service-quota-increase", "--service-code", "ec2"]
    words += ["--quota-code", code, "--desired-value", str(vcpus), "--region", session.region]
    return with_profile(session, words)


def check_quota(session: Session, account: str, name: str, types: Sequence[str]) -> Check:
    """CPU options do not lower what a host counts."""
    in_use = _in_use(session, account)
    sizes = _vcpus(session, {*types, *(use.type for use in in_use)})
    if unknown := set(types) - sizes.keys():
        return Check("quota", "skipped", f"{session.region} has no {' or '.join(sorted(unknown))}.")

    def total(uses: Sequence[Use]) -> Counter[str]:
        vcpus: Counter[str] = Counter()
        for use in uses:
            vcpus[quota_code(use.type)] += use.count * sizes.get(use.type, 0)
        return vcpus

    used, own = total(in_use), total([use for use in in_use if use.lab == name])
    checks = [
        _judge(session, code, needed, used[code], own[code])
        for code, needed in total([Use(each, 1) for each in types]).items()
    ]
    worst = max(checks, key=lambda check: ("ok", "warning", "failed").index(check.status))
    details = " ".join(check.detail for check in checks)
    return Check("quota", worst.status, details, " ".join(filter(None, (c.remedy for c in checks))))


def _judge(session: Session, code: str, needed: int, used: int, own: int) -> Check:
    limit = _limit(session, code)
    detail = f"The lab needs {needed} vCPUs; quota {code} is {limit}, with {used} in use."
    if used + needed <= limit:
        return Check("quota", "ok", detail)
    if used - own + needed <= limit:
        remedy = "That is enough unless a host is replaced. For that, run benchlab down first."
        return Check("quota", "warning", f"{detail} Of those, {own} are this lab's.", remedy)
    request = _request_command(session, code, used - own + needed)
    return Check("quota", "failed", detail, f"Ask for more, and wait for AWS's answer: {request}")


def _limit(session: Session, code: str) -> int:
    quotas = session.quotas()
    with translated():
        try:
            quota = quotas.get_service_quota(ServiceCode="ec2", QuotaCode=code)["Quota"]
        except quotas.exceptions.NoSuchResourceException:
            # An account can lack a value of its own.
            quota = quotas.get_aws_default_service_quota(ServiceCode="ec2", QuotaCode=code)["Quota"]
    return int(quota["Value"])


def _in_use(session: Session, account: str) -> list[Use]:
    """Running on-demand instances, and the empty places of the account's own reservations."""
    ec2 = session.ec2()
    with translated():
        instances = ec2.get_paginator("describe_instances").paginate(
            Filters=[{"Name": "instance-state-name", "Values": ["pending", "running"]}]
        )
        uses = [
            Use(each["InstanceType"], 1, tags_of(each).get(LAB_TAG))
            for each in instances.search("Reservations[].Instances[]")
            # Spot instances and dedicated hosts have quotas of their own.
            if "InstanceLifecycle" not in each and each["Placement"].get("Tenancy") != "host"
        ]
        reservations = ec2.get_paginator("describe_capacity_reservations").paginate(
            Filters=[
                {"Name": "state", "Values": ["active"]},
                {"Name": "owner-id", "Values": [account]},
            ]
        )
        return uses + [
            Use(each["InstanceType"], each["AvailableInstanceCount"])
            for page in reservations
            for each in page["CapacityReservations"]
            if each.get("ReservationType") != "capacity-block"
        ]


def _vcpus(session: Session, types: Collection[str]) -> dict[str, int]:
    sizes = {name: known_types()[name].vcpus for name in types if name in known_types()}
    if newer := sorted(set(types) - sizes.keys()):
        with translated():
            paginator = session.ec2().get_paginator("describe_instance_types")
            for page in paginator.paginate(Filters=[{"Name": "instance-type", "Values": newer}]):
                for facts in page["InstanceTypes"]:
                    sizes[facts["InstanceType"]] = facts["VCpuInfo"]["DefaultVCpus"]
    return sizes
