"""Checks a request's AWS signature as S3 does, by making it again with botocore."""

import re
from email.message import Message

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(?P<scope>[^,]+), ?"
    r"SignedHeaders=(?P<names>[^,]+), ?Signature=(?P<signature>\w+)"
)
MUST_BE_SIGNED = {"host", "x-amz-content-sha256", "x-amz-date", "x-amz-security-token"}


def is_signed_get(path: str, headers: Message, keys: Credentials, region: str) -> bool:
    given = AUTHORIZATION.fullmatch(headers.get("Authorization", ""))
    if not given or headers["x-amz-security-token"] != keys.token:
        return False
    signed = {name: headers.get(name, "") for name in given["names"].split(";")}
    if not signed.keys() >= MUST_BE_SIGNED:
        return False
    request = AWSRequest("GET", f"http://{signed['host']}{path}", signed)
    request.context["timestamp"] = signed["x-amz-date"]
    signer = S3SigV4Auth(keys, "s3", region)
    text = signer.string_to_sign(request, signer.canonical_request(request))
    expected = (signer.scope(request), signer.signature(text, request))
    return (given["scope"], given["signature"]) == expected
