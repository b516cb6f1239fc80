"""Finding a deployed lab's CloudFormation stack."""

from collections.abc import Mapping
from dataclasses import dataclass

from botocore.exceptions import ClientError

from benchlab.aws.errors import error_code, one_line, translated
from benchlab.aws.session import Session
from benchlab.errors import BenchlabError

# In each of these the outputs name hosts that have signalled success.
READY = {
    "CREATE_COMPLETE",
    "IMPORT_COMPLETE",
    "IMPORT_ROLLBACK_COMPLETE",
    "UPDATE_COMPLETE",
    "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS",
    "UPDATE_ROLLBACK_COMPLETE",
    "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS",
}


@dataclass(frozen=True)
class Stack:
    name: str
    status: str
    reason: str
    outputs: Mapping[str, str]

    def output(self, key: str) -> str:
        if key not in self.outputs:
            raise BenchlabError(
                f"The stack {self.name} has no output {key}, so it is not a lab of this version.\n"
                "Choose another stack with -c name=NAME, or deploy this one again."
            )
        return self.outputs[key]


def find_stack(session: Session, name: str) -> Stack | None:
    """The stack in whatever state, or None if there is none."""
    with translated():
        try:
            found = session.cloudformation().describe_stacks(StackName=name)["Stacks"][0]
        except ClientError as error:
            # Only the message tells a missing stack from a malformed name.
            if error_code(error) == "ValidationError" and "does not exist" in str(error):
                return None
            raise
    return Stack(
        name=found["StackName"],
        status=found["StackStatus"],
        reason=one_line(found.get("StackStatusReason", "")),
        outputs={each["OutputKey"]: each["OutputValue"] for each in found.get("Outputs", [])},
    )


def ready_stack(session: Session, name: str) -> Stack:
    stack = find_stack(session, name)
    if stack is None:
        raise BenchlabError(
            f"There is no stack named {name} in {session.region}.\n"
            "Start it with npx cdk deploy, or check --region, --profile and -c name=NAME."
        )
    if stack.status not in READY:
        raise BenchlabError(f"The stack {name} in {session.region} {_why_not_ready(stack)}")
    return stack


def _why_not_ready(stack: Stack) -> str:
    status = stack.status
    if status == "REVIEW_IN_PROGRESS":
        return f"is planned but not started ({status}).\nStart it with npx cdk deploy."
    if status == "DELETE_IN_PROGRESS":
        return "is being deleted.\nWhen it has gone, start another with npx cdk deploy."
    if status.endswith("_IN_PROGRESS") and not status.startswith("ROLLBACK"):
        return f"is still being deployed ({status}).\nRun this again when the deploy has ended."
    reason = f": {stack.reason}" if stack.reason else "."
    return f"has failed ({status}){reason}\nRun npx cdk destroy, then npx cdk deploy."
