"""Holds a value against botocore's model, with the limits that botocore itself leaves to AWS."""

from datetime import datetime
from functools import cache

import botocore.session
import regex  # The models use classes that re lacks.

TYPES = {
    "blob": bytes,
    "boolean": bool,
    "double": float,
    "integer": int,
    "list": list,
    "long": int,
    "map": dict,
    "string": str,
    "structure": dict,
    "timestamp": (str, float, int, datetime),
}


class Mismatch(Exception):
    pass


class Refusal(Exception):
    """An error reply."""

    def __init__(self, code, message="", status=400):
        self.code, self.message, self.status = code, message, status


@cache
def service_model(name):
    return botocore.session.Session().get_service_model(name)


def check(value, shape, where):
    def require(condition, problem):
        if not condition:
            raise Mismatch(f"{where} {problem}: {value!r:.200}")

    limits = shape.metadata
    require(isinstance(value, TYPES[shape.type_name]), f"is not a {shape.type_name}")
    size = len(value) if hasattr(value, "__len__") else value
    if shape.type_name != "timestamp":
        require(limits.get("min", size) <= size <= limits.get("max", size), "is out of range")
    # EC2 has types that are newer than its model.
    if shape.name != "InstanceType":
        require(value in limits.get("enum", [value]), "is not a known value")
    if "pattern" in limits:
        require(regex.search(limits["pattern"], value), "does not match its pattern")
    if shape.type_name == "structure":
        require(set(shape.required_members) <= set(value), "lacks a member")
        require(set(value) <= set(shape.members), "has an unknown member")
        for name, member in value.items():
            check(member, shape.members[name], f"{where}.{name}")
    elif shape.type_name == "list":
        for member in value:
            check(member, shape.member, f"{where}[]")
    elif shape.type_name == "map":
        for name, member in value.items():
            check(member, shape.value, f"{where}.{name}")


def paged(name, items, request, token="NextToken"):
    """An empty page, as AWS's first may be, and then one item a page."""
    start = int(request.get(token, "page-0").removeprefix("page-"))
    more = {token: f"page-{start + 1}"} if start < len(items) or start == 0 else {}
    return {name: items[start - 1 : start] if start else []} | more
