"""An AWS account with one deployed lab, whose calls can be made to fail."""

import threading
from collections import defaultdict, deque

from botocore import xform_name

from tests.emulator.offline import REGION
from tests.fake_aws.cloudformation import CloudFormation, no_such_stack
from tests.fake_aws.instance import Instance
from tests.fake_aws.s3 import S3
from tests.fake_aws.shapes import Refusal, check, service_model
from tests.fake_aws.signature import signed_region
from tests.fake_aws.ssm import Ssm
from tests.fake_aws.wire import wire_for

THROTTLED = Refusal("ThrottlingException", "Rate exceeded")
LOST_REQUEST = "the connection breaks before the call is carried out"
LOST_REPLY = "the connection breaks after the call is carried out"


class Account:
    def __init__(self, folder, now):
        self.server = Instance("i-0aaaaaaaaaaaaaaaa", folder / "server", now)
        # /bin/sh is dash on Debian and bash on Amazon Linux.
        self.client = Instance("i-0bbbbbbbbbbbbbbbb", folder / "client", now, ("bash", "--posix"))
        self.ssm = Ssm([self.server, self.client], now)
        self.s3 = S3("benchlab-bucket-1a2b3c")
        self.cloudformation = CloudFormation(
            {
                "ServerInstanceId": self.server.id,
                "ClientInstanceId": self.client.id,
                "ServerAddress": "10.0.0.10",
                "Bucket": self.s3.bucket,
            }
        )
        self.calls = []
        """Each call that was signed rightly, as an IAM action."""
        self.lock = threading.Lock()
        self._faults = defaultdict(deque)

    def fail(self, operation, fault, times=1):
        """The next calls meet `fault`: a Refusal, LOST_REQUEST or LOST_REPLY."""
        self._faults[operation].extend([fault] * times)

    def answer(self, method, target, headers, body):
        """The HTTP status and body, or None to break the connection."""
        wire = wire_for(method, headers)
        try:
            operation, request = wire.read(method, target, headers, body)
            region = signed_region(method, target, headers, body, wire.service)
            if region != REGION:
                elsewhere = region and operation == "DescribeStacks"
                raise no_such_stack(request) if elsewhere else wire.bad_signature
            with self.lock:
                reply = self._call(wire.service, operation, request)
        except Refusal as refusal:
            return refusal.status, wire.error(refusal)
        return None if reply is None else (200, wire.result(operation, reply))

    def _call(self, service, operation, request):
        self.calls.append(f"{service}:{operation}")
        self.ssm.advance()
        model = service_model(service).operation_model(operation)
        check(request, model.input_shape, operation)
        fault = self._faults[operation].popleft() if self._faults[operation] else None
        if isinstance(fault, Refusal):
            raise fault
        if fault is LOST_REQUEST:
            return None
        reply = getattr(getattr(self, service), xform_name(operation))(request)
        check(reply, model.output_shape, f"{operation}'s reply")
        return None if fault is LOST_REPLY else reply
