"""SSM Run Command on one instance, with every wait and retry bounded by a deadline."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from benchlab.aws.clock import Deadline
from benchlab.aws.errors import (
    AWS_ERRORS,
    error_code,
    is_throttling,
    is_transient,
    translate,
    translated,
)
from benchlab.errors import BenchlabError, HostUnreachable

if TYPE_CHECKING:
    from mypy_boto3_ssm import SSMClient

Answer = TypeVar("Answer")

SHORTEST_DELIVERY_SECONDS = 30
SHORTEST_EXECUTION_SECONDS = 5
LONGEST_EXECUTION_SECONDS = 172_800
# SSM refuses a terminated instance for ever, in the words it uses for one that is registering.
SENDING_SECONDS = 60
LONGEST_POLL_SECONDS = 1
THROTTLED_PAUSE_SECONDS = 1

ENDED = {"Success", "Failed", "TimedOut", "Cancelled"}
NOT_YET = {"InvocationDoesNotExist", "InvalidInstanceId"}


@dataclass(frozen=True)
class Invocation:
    """How a command ended. SSM cuts both outputs without saying so."""

    succeeded: bool
    outcome: str
    exit_status: int
    stdout: str
    stderr: str


class RunCommand:
    def __init__(self, ssm: "SSMClient", instance_id: str, name: str) -> None:
        self.name = name
        self._ssm = ssm
        self._instance_id = instance_id

    def wait_until_online(self, deadline: Deadline) -> None:
        def online() -> bool | None:
            pages = self._ssm.get_paginator("describe_instance_information").paginate(
                Filters=[{"Key": "InstanceIds", "Values": [self._instance_id]}]
            )
            return "Online" in pages.search("InstanceInformationList[].PingStatus") or None

        self._persist(online, deadline, "is not online in Systems Manager")

    def send(self, script: str, label: str, deadline: Deadline) -> str:
        """Returns the command's id. If a reply is lost, the host may get the script twice."""

        def send() -> str:
            seconds = min(math.ceil(deadline.seconds), LONGEST_EXECUTION_SECONDS)
            return self._ssm.send_command(
                InstanceIds=[self._instance_id],
                DocumentName="AWS-RunShellScript",
                Comment=label,
                TimeoutSeconds=max(seconds, SHORTEST_DELIVERY_SECONDS),
                Parameters={
                    "commands": script.splitlines(),
                    "executionTimeout": [str(max(seconds, SHORTEST_EXECUTION_SECONDS))],
                },
            )["Command"]["CommandId"]

        return self._persist(send, deadline.at_most(SENDING_SECONDS), "takes no commands")

    def wait(self, command_id: str, deadline: Deadline) -> Invocation:
        def ended() -> Invocation | None:
            reply = self._ssm.get_command_invocation(
                CommandId=command_id, InstanceId=self._instance_id
            )
            if reply["Status"] not in ENDED:
                return None
            return Invocation(
                succeeded=reply["Status"] == "Success",
                outcome=reply.get("StatusDetails") or reply["Status"],
                exit_status=reply.get("ResponseCode", -1),
                stdout=reply.get("StandardOutputContent", ""),
                stderr=reply.get("StandardErrorContent", ""),
            )

        return self._persist(ended, deadline, "has not answered")

    def find(self, label: str, deadline: Deadline) -> list[str]:
        """The ids of the instance's commands that have this label."""

        def matching() -> list[str]:
            pages = self._ssm.get_paginator("list_commands").paginate(InstanceId=self._instance_id)
            commands = pages.search("Commands")
            return [each["CommandId"] for each in commands if each.get("Comment") == label]

        return self._persist(matching, deadline, "has not answered")

    def is_busy(self, deadline: Deadline) -> bool:
        def any_under_way() -> bool:
            pages = self._ssm.get_paginator("list_commands").paginate(
                InstanceId=self._instance_id, Filters=[{"key": "Status", "value": "InProgress"}]
            )
            return any(page["Commands"] for page in pages)

        return self._persist(any_under_way, deadline, "has not answered")

    def cancel(self, command_id: str, deadline: Deadline) -> None:
        """Never fails: SSM's own timeouts end a command that this misses."""
        with suppress(BenchlabError):
            self._persist(lambda: self._ssm.cancel_command(CommandId=command_id), deadline, "")

    def _persist(self, ask: Callable[[], Answer | None], deadline: Deadline, state: str) -> Answer:
        """Asks until there is an answer; `state` says what it means if none comes."""
        obstacle: Exception | None = None
        with translated():
            for _ in deadline.attempts(LONGEST_POLL_SECONDS):
                try:
                    obstacle = None
                    if (answer := ask()) is not None:
                        return answer
                except AWS_ERRORS as error:
                    if is_transient(error):
                        obstacle = error
                    elif error_code(error) not in NOT_YET:
                        raise
                    if is_throttling(error):
                        deadline.pause(THROTTLED_PAUSE_SECONDS)
        if obstacle:
            raise HostUnreachable(str(translate(obstacle)))
        raise HostUnreachable(
            f"{self.name} {state} after {deadline.seconds:.0f} s.\n"
            "Check in the EC2 console that it is running and that its SSM agent is connected."
        )
