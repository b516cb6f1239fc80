"""AWS's wire formats: each turns HTTP into an operation, and its result into a body."""

import json
import re
from datetime import datetime
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

from tests.fake_aws.shapes import Mismatch, Refusal, service_model
from tests.fake_aws.xml import as_xml


class Wire:
    def __init__(self, service):
        self.service, self.model = service, service_model(service)


class JsonWire(Wire):
    bad_signature = Refusal("UnrecognizedClientException", "The security token is invalid.")

    def read(self, method, target, headers, body):
        return headers["X-Amz-Target"].rpartition(".")[2], json.loads(body)

    def result(self, operation, reply):
        return json.dumps(reply, default=datetime.timestamp).encode()

    def error(self, refusal):
        return json.dumps({"__type": refusal.code, "message": refusal.message}).encode()


class RestJsonWire(JsonWire):
    def read(self, method, target, headers, body):
        for operation in map(self.model.operation_model, self.model.operation_names):
            pattern = re.sub(r"\{(\w+)\+?\}", r"(?P<\1>[^/]+)", operation.http["requestUri"])
            found = re.fullmatch(pattern, urlsplit(target).path)
            if found and operation.http["method"] == method:
                return operation.name, found.groupdict() | json.loads(body or "{}")
        raise Mismatch(f"{self.service} has no {method} {target}")


class QueryWire(Wire):
    bad_signature = Refusal("InvalidClientTokenId", "The security token is invalid.", 403)
    item_name = "member"

    def read(self, method, target, headers, body):
        fields = dict(parse_qsl(body.decode(), keep_blank_values=True))
        del fields["Version"]
        operation = self.model.operation_model(fields.pop("Action"))
        request = self._take(fields, operation.input_shape, "") or {}
        if fields:
            raise Mismatch(f"{operation.name} has no {fields}")
        return operation.name, request

    def result(self, operation, reply):
        shape = self.model.operation_model(operation).output_shape
        content = as_xml(shape, reply, self.item_name) if shape else ""
        return f"<Response>{self._wrap(operation, content)}</Response>".encode()

    def error(self, refusal):
        return f"<ErrorResponse>{_error(refusal)}</ErrorResponse>".encode()

    def _wrap(self, operation, content):
        return f"<{operation}Result>{content}</{operation}Result>"

    def _field(self, name, shape):
        return shape.serialization.get("name", name)

    def _item(self, prefix, number):
        return f"{prefix}.member.{number}"

    def _take(self, fields, shape, prefix):
        if not any(key == prefix or key.startswith(prefix and f"{prefix}.") for key in fields):
            return None
        if shape.type_name == "structure":
            members = {
                name: self._take(fields, each, f"{prefix}.{self._field(name, each)}".lstrip("."))
                for name, each in shape.members.items()
            }
            return {name: value for name, value in members.items() if value is not None}
        if shape.type_name == "list":
            items = []
            while item := self._take(fields, shape.member, self._item(prefix, len(items) + 1)):
                items.append(item)
            return items
        text = fields.pop(prefix)
        return text if shape.type_name == "string" else json.loads(text)


class Ec2Wire(QueryWire):
    bad_signature = Refusal("AuthFailure", "AWS could not validate the credentials.", 401)
    item_name = "item"

    def error(self, refusal):
        return f"<Response><Errors>{_error(refusal)}</Errors></Response>".encode()

    def _wrap(self, operation, content):
        return content

    def _field(self, name, shape):
        name = shape.serialization.get("queryName", super()._field(name, shape))
        return name[0].upper() + name[1:]

    def _item(self, prefix, number):
        return f"{prefix}.{number}"


class S3Wire(Wire):
    bad_signature = Refusal("SignatureDoesNotMatch", "The signature does not match.", 403)

    def read(self, method, target, headers, body):
        if method == "PUT" and "Content-Length" not in headers:
            raise Refusal("MissingContentLength", status=411)
        bucket, _, key = unquote(urlsplit(target).path)[1:].partition("/")
        if not key:
            return f"{method.title()}Bucket", {"Bucket": bucket}
        request = {"Bucket": bucket, "Key": key} | ({"Body": body} if method == "PUT" else {})
        return f"{method.title()}Object", request

    def result(self, operation, reply):
        return reply.get("Body", b"")

    def error(self, refusal):
        return _error(refusal).encode()


WIRES = {
    "cloudformation": QueryWire,
    "ec2": Ec2Wire,
    "iam": QueryWire,
    "lambda": RestJsonWire,
    "pricing": JsonWire,
    "s3": S3Wire,
    "scheduler": RestJsonWire,
    "service-quotas": JsonWire,
    "ssm": JsonWire,
    "sts": QueryWire,
}


def wire_for(headers):
    """By the service that the request is signed for. Only S3's are signed in the URL."""
    signed = re.search(r"/(\w+)/aws4_request", headers.get("Authorization", "/s3/aws4_request"))
    service = signed[1].replace("servicequotas", "service-quotas")
    return WIRES[service](service)


def _error(refusal):
    return f"<Error><Code>{refusal.code}</Code><Message>{escape(refusal.message)}</Message></Error>"
