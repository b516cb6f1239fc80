"""Systems Manager, with Run Command's limits. Each method is the operation of that name."""

import json
import uuid

from tests.fake_aws.instance import Command
from tests.fake_aws.shapes import Mismatch, Refusal, paged

INPUT_BYTES = 64 * 1024
STDOUT_CHARACTERS = 24_000
STDERR_CHARACTERS = 8_000
PARAMETERS = {"commands", "executionTimeout", "workingDirectory"}


class Ssm:
    def __init__(self, instances, now):
        self.instances = {instance.id: instance for instance in instances}
        self.invisible_seconds = 0.1
        self.damage = lambda stdout: stdout
        self.parameters = {"/cdk-bootstrap/hnb659fds/version": "28"}
        self.sessions = {}
        self._now = now

    def advance(self):
        for instance in self.instances.values():
            instance.advance()

    def describe_instance_information(self, request):
        (wanted,) = request["Filters"]
        if wanted["Key"] != "InstanceIds":
            raise Mismatch(f"no filter {wanted['Key']}")
        found = [
            {
                "InstanceId": each.id,
                "PingStatus": "Online" if each.agent_is_up else "ConnectionLost",
            }
            for each in self.instances.values()
            if each.id in wanted["Values"] and each.registered
        ]
        return paged("InstanceInformationList", found, request)

    def send_command(self, request):
        parameters = request["Parameters"]
        if request["DocumentName"] != "AWS-RunShellScript":
            raise Refusal("InvalidDocument")
        if not {"commands"} <= set(parameters) <= PARAMETERS:
            raise Refusal("InvalidParameters")
        if len(json.dumps(parameters)) > INPUT_BYTES:
            raise Refusal("MaxDocumentSizeExceeded", "The total size exceeds the limit.")
        (instance_id,) = request["InstanceIds"]
        instance = self._registered(instance_id)
        command = Command(request, str(uuid.uuid4()), self._now() + self.invisible_seconds, 0)
        if "{{" in command.script:
            raise Mismatch("SSM would look for a parameter in this script")
        if not 5 <= command.execution_seconds <= 172_800:
            raise Mismatch("the agent would replace this executionTimeout by an hour")
        delivery_seconds = request.get("TimeoutSeconds", 3600) + command.execution_seconds
        command.delivery_ends = self._now() + delivery_seconds
        instance.commands.append(command)
        instance.advance()
        return {"Command": {**_summary(command), "Status": "Pending"}}

    def get_command_invocation(self, request):
        commands = self.instances[request["InstanceId"]].commands
        command = next((each for each in commands if each.id == request["CommandId"]), None)
        if command is None or self._now() < command.visible_at:
            raise Refusal("InvocationDoesNotExist")
        return {
            **_summary(command),
            "StatusDetails": command.details,
            "ResponseCode": command.exit_status,
            "StandardOutputContent": self.damage(command.stdout)[:STDOUT_CHARACTERS],
            "StandardErrorContent": command.stderr[:STDERR_CHARACTERS],
        }

    def list_commands(self, request):
        commands = self._registered(request["InstanceId"]).commands
        for wanted in request.get("Filters", []):
            commands = [each for each in commands if each.status == wanted["value"]]
        return paged("Commands", [_summary(each) for each in commands], request)

    def get_parameter(self, request):
        if request["Name"] not in self.parameters:
            raise Refusal("ParameterNotFound")
        return {"Parameter": {"Value": self.parameters[request["Name"]]}}

    def start_session(self, request):
        if not self.instances[request["Target"]].agent_is_up:
            raise Refusal("TargetNotConnected", f"{request['Target']} is not connected.")
        self.sessions["session-1"] = request
        return {"SessionId": "session-1", "TokenValue": "secret", "StreamUrl": "wss://stream"}

    def terminate_session(self, request):
        del self.sessions[request["SessionId"]]
        return request

    def cancel_command(self, request):
        for instance in self.instances.values():
            for command in instance.commands:
                if command.id == request["CommandId"]:
                    if command.status == "InProgress":
                        command.status = command.details = "Cancelling"
                    instance.advance()
                    return {}
        raise Refusal("InvalidCommandId")

    def _registered(self, instance_id):
        instance = self.instances.get(instance_id)
        if instance is None or not instance.registered:
            raise Refusal("InvalidInstanceId", "Instances not in a valid state for account")
        return instance


def _summary(command):
    comment = command.request.get("Comment", "")
    return {"CommandId": command.id, "Comment": comment, "Status": command.status}
