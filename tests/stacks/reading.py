"""Reads a synthesized template."""

import json
import re


def properties(lab, role, kind="AWS::EC2::Instance"):
    return lab.of_host(role, kind)[1]["Properties"]


def only(lab, kind):
    ((logical_id, resource),) = lab.resources(kind).items()
    return logical_id, resource.get("Properties", {})


def flat(value):
    """A string with its tokens written as ${...}."""
    match value:
        case {"Fn::Join": [separator, parts]}:
            return separator.join(map(flat, parts))
        case {"Fn::Base64": inner} | {"Fn::Sub": inner}:
            return flat(inner)
        case {"Ref": name}:
            return f"${{{name}}}"
        case {"Fn::GetAtt": [name, attribute]}:
            return f"${{{name}.{attribute}}}"
    return value


def variables(lab, role):
    script = flat(properties(lab, role)["UserData"])
    return dict(re.findall(r"^([A-Z_0-9]+)='(.*)'$", script, re.MULTILINE))


def outputs(lab):
    return {key: flat(output["Value"]) for key, output in lab.template["Outputs"].items()}


def made_before(lab, logical_id):
    resources = lab.template["Resources"]
    body = {key: resources[logical_id].get(key) for key in ("Properties", "DependsOn")}
    direct = resources.keys() & set(re.findall(r'"(\w+)"', json.dumps(body))) - {logical_id}
    return direct.union(*(made_before(lab, other) for other in direct))


def statements(lab, prefix):
    (role,) = (r for id_, r in lab.resources("AWS::IAM::Role").items() if id_.startswith(prefix))
    (policy,) = role["Properties"]["Policies"]
    return role["Properties"], policy["PolicyDocument"]["Statement"]
