"""The user data of a synthesized template, as it would be deployed into the stand-in cloud."""

import re

from benchlab.labs.vm.addresses import CLOUD_ADDRESS, CLOUD_URL, GUEST_ADDRESSES
from benchlab.labs.vm.cloud import BUCKET_PATH, REGION, SIGNAL_PATH

SSM_AGENT_PATH = "/ssm-agent"
PSEUDO_PARAMETERS = {
    "AWS::AccountId": "123456789012",
    "AWS::Region": REGION,
    "AWS::StackName": "benchlab",
    "AWS::URLSuffix": "amazonaws.com",
}
# Patterns, so that a template with a malformed address keeps it and is refused.
ENDPOINTS = {
    rf"https://[a-z0-9-]+\.s3\.{REGION}\.amazonaws\.com/": CLOUD_URL + BUCKET_PATH,
    rf"https://s3\.{REGION}\.amazonaws\.com/amazon-ssm-{REGION}/latest": CLOUD_URL + SSM_AGENT_PATH,
    r"http://169\.254\.169\.254": CLOUD_URL,
}


def user_data_of(synthesized, role):
    _, instance = synthesized.of_host(role)
    text = _resolve(instance["Properties"]["UserData"]["Fn::Base64"], _references(synthesized))
    for endpoint, stand_in in ENDPOINTS.items():
        text = re.sub(endpoint, stand_in, text)
    assert_stays_in_the_lab(text)
    return text


def bundle_path(user_data):
    return re.search(rf"^BUNDLE_URL='{CLOUD_URL}(.*)'$", user_data, re.M)[1]


def assert_stays_in_the_lab(user_data):
    assert not re.findall(r"amazonaws|\.aws\b|169\.254\.|fd00:ec2|instance-data", user_data)
    assert set(re.findall(r"\w+://([^/'\"\s]+)", user_data)) <= {CLOUD_ADDRESS}


def _references(synthesized):
    values = dict(PSEUDO_PARAMETERS)
    for role, address in GUEST_ADDRESSES.items():
        handle, _ = synthesized.of_host(role, "AWS::CloudFormation::WaitConditionHandle")
        instance, _ = synthesized.of_host(role)
        values[handle] = CLOUD_URL + SIGNAL_PATH + role
        values[f"{instance}.PrivateIp"] = address
    return values


def _resolve(value, references):
    match value:
        case str():
            return value
        case {"Ref": name}:
            return references[name]
        case {"Fn::GetAtt": [resource, attribute]}:
            return references[f"{resource}.{attribute}"]
        case {"Fn::Join": [separator, parts]}:
            return separator.join(_resolve(part, references) for part in parts)
        case {"Fn::Sub": str(text)}:
            return re.sub(r"\$\{([^}]+)\}", lambda found: references[found[1]], text)
    raise AssertionError(f"the rehearsal cannot resolve {value}")
