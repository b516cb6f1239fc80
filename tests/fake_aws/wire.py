"""The three wire formats: each turns HTTP into an operation and its result into a body."""

import json
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

from tests.fake_aws.shapes import Refusal


class SsmWire:
    service = "ssm"
    bad_signature = Refusal("UnrecognizedClientException", "The security token is invalid.")

    def read(self, method, target, headers, body):
        return headers["X-Amz-Target"].removeprefix("AmazonSSM."), json.loads(body)

    def result(self, operation, reply):
        return json.dumps(reply).encode()

    def error(self, refusal):
        return json.dumps({"__type": refusal.code, "message": refusal.message}).encode()


class CloudFormationWire:
    service = "cloudformation"
    bad_signature = Refusal("InvalidClientTokenId", "The security token is invalid.", 403)

    def read(self, method, target, headers, body):
        request = dict(parse_qsl(body.decode()))
        del request["Version"]
        return request.pop("Action"), request

    def result(self, operation, reply):
        return _xml({f"{operation}Response": {f"{operation}Result": reply}}).encode()

    def error(self, refusal):
        return _xml({"ErrorResponse": _error(refusal)}).encode()


class S3Wire:
    service = "s3"
    bad_signature = Refusal("SignatureDoesNotMatch", "The signature does not match.", 403)

    def read(self, method, target, headers, body):
        if method == "PUT" and "Content-Length" not in headers:
            raise Refusal("MissingContentLength", status=411)
        _, bucket, key = unquote(urlsplit(target).path).split("/", 2)
        request = {"Bucket": bucket, "Key": key} | ({"Body": body} if method == "PUT" else {})
        return f"{method.title()}Object", request

    def result(self, operation, reply):
        return reply.get("Body", b"")

    def error(self, refusal):
        return _xml(_error(refusal)).encode()


def wire_for(method, headers):
    if "X-Amz-Target" in headers:
        return SsmWire()
    return CloudFormationWire() if method == "POST" else S3Wire()


def _error(refusal):
    return {"Error": {"Code": refusal.code, "Message": refusal.message}}


def _xml(value):
    if isinstance(value, dict):
        return "".join(f"<{name}>{_xml(member)}</{name}>" for name, member in value.items())
    if isinstance(value, list):
        return "".join(_xml({"member": member}) for member in value)
    return escape(value)
