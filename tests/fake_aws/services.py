"""The services that get only a call or two. Each public method is the operation of that name."""

import json
from datetime import UTC, datetime, timedelta

from tests.fake_aws.shapes import Mismatch, Refusal, paged

ACCOUNT_ID = "123456789012"


class Sts:
    def get_caller_identity(self, request):
        return {"Account": ACCOUNT_ID, "Arn": f"arn:aws:iam::{ACCOUNT_ID}:user/operator"}


class Scheduler:
    def __init__(self):
        self.schedules = {}

    def add(self, name, start):
        self.schedules[name] = {
            "Name": name,
            "GroupName": "default",
            "Description": "Deletes the lab",
            "State": "ENABLED",
            "StartDate": start,
            "ScheduleExpression": "rate(5 minutes)",
            "FlexibleTimeWindow": {"Mode": "OFF"},
            "Target": {
                "Arn": "arn:aws:scheduler:::aws-sdk:cloudformation:deleteStack",
                "RoleArn": f"arn:aws:iam::{ACCOUNT_ID}:role/benchlab-ExpiryRole",
                "Input": '{"StackName":"id"}',
                "RetryPolicy": {"MaximumRetryAttempts": 0},
            },
        }

    def get_schedule(self, request):
        if request["Name"] not in self.schedules:
            raise Refusal("ResourceNotFoundException", "Schedule does not exist.", 404)
        return self.schedules[request["Name"]] | {"CreationDate": datetime.now(UTC)}

    def update_schedule(self, request):
        """It replaces the whole schedule."""
        self.get_schedule(request)
        start = datetime.fromtimestamp(request["StartDate"], UTC)
        if start < datetime.now(UTC) - timedelta(minutes=5):
            raise Refusal("ValidationException", "StartDate cannot be earlier than 5 minutes ago.")
        del request["ClientToken"]
        self.schedules[request["Name"]] = request | {"StartDate": start}
        return {"ScheduleArn": f"arn:aws:scheduler:us-east-2:{ACCOUNT_ID}:schedule/default/name"}


class Quotas:
    def __init__(self):
        self.applied = {"L-1216C47A": 64}

    def get_service_quota(self, request):
        assert request["ServiceCode"] == "ec2"
        if request["QuotaCode"] not in self.applied:
            raise Refusal("NoSuchResourceException", "The request failed.")
        return {"Quota": {"Value": float(self.applied[request["QuotaCode"]])}}

    def get_aws_default_service_quota(self, request):
        return {"Quota": {"Value": 5.0 if request["QuotaCode"] == "L-1216C47A" else 0.0}}


class Pricing:
    """The prices are invented, so that they cannot be taken for the bundled ones."""

    def __init__(self):
        self.prices = {("us-east-2", "c5n.xlarge"): 0.5, ("us-east-2", "c5n.4xlarge"): 1.5}

    def get_products(self, request):
        wanted = {each["Field"]: each["Value"] for each in request["Filters"]}
        price = self.prices.get((wanted.pop("regionCode"), wanted.pop("instanceType")))
        if wanted.keys() != {"operatingSystem", "tenancy", "preInstalledSw", "capacitystatus"}:
            raise Mismatch(f"these filters match more than one product: {wanted}")
        # A capacity block is listed at no price.
        products = [_product(0), _product(price)] if price else []
        return paged("PriceList", products, request)


def _product(price):
    dimension = {"unit": "Hrs", "pricePerUnit": {"USD": f"{price:.10f}"}}
    terms = {"OnDemand": {"SKU.TERM": {"priceDimensions": {"SKU.TERM.RATE": dimension}}}}
    return json.dumps({"terms": terms, "publicationDate": "2026-12-01T12:00:00Z"})


class Iam:
    def __init__(self):
        self.names = set()

    def get_role(self, request):
        return self._get("Role", request["RoleName"])

    def get_instance_profile(self, request):
        return self._get("InstanceProfile", request["InstanceProfileName"], Roles=[])

    def _get(self, kind, name, **more):
        if name not in self.names:
            raise Refusal("NoSuchEntity", f"{name} cannot be found.", 404)
        facts = {"Path": "/", "Arn": f"arn:aws:iam::{ACCOUNT_ID}:{name}", "CreateDate": "2026"}
        return {kind: {f"{kind}Name": name, f"{kind}Id": "A" * 20, **facts, **more}}


class Lambda:
    def __init__(self):
        self.names = set()

    def get_function_configuration(self, request):
        if request["FunctionName"] not in self.names:
            raise Refusal("ResourceNotFoundException", "Function not found", 404)
        return request
