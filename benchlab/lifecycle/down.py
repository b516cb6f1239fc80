"""Deletes a lab's stack, and sees it through."""

from contextlib import suppress

from botocore.exceptions import ClientError

from benchlab.aws.clock import Clock, Deadline
from benchlab.aws.errors import error_code, is_transient, translated
from benchlab.aws.session import Session
from benchlab.aws.stack import Stack, find_stack, require_lab
from benchlab.errors import BenchlabError
from benchlab.lifecycle.failures import undeleted
from benchlab.seam import Progress

# An update has to end first, and bare metal is slow to terminate.
TIMEOUT_SECONDS = 3600
POLL_SECONDS = 5
ATTEMPTS = 4
# What usually blocks a deletion is an instance that has not quite gone.
RETRY_PAUSE_SECONDS = 30


def place_of(session: Session, name: str) -> str:
    """With the account, since "nothing remains" is also true of the wrong one."""
    place = f"{name} in {session.region}"
    with suppress(BenchlabError), translated():
        place += f" of account {session.sts().get_caller_identity()['Account']}"
    return place


def delete_stack(session: Session, stack: Stack, progress: Progress, clock: Clock) -> None:
    """Returns once it is gone. Not through cdk, so that it needs neither Node nor the app."""
    require_lab(stack)
    deadline, attempts, shown = Deadline(clock, TIMEOUT_SECONDS), 0, ""
    progress(f"Deleting {stack.name} in {session.region}")
    for _ in deadline.attempts(POLL_SECONDS):
        try:
            now = find_stack(session, stack.id)
            if now is None or now.status == "DELETE_COMPLETE":
                return
            if now.status != shown:
                progress(f"  {(shown := now.status)}")
            if now.status == "DELETE_IN_PROGRESS":
                continue
            if attempts == ATTEMPTS:
                raise BenchlabError(_why_it_stays(session, now))
            if attempts:
                deadline.pause(RETRY_PAUSE_SECONDS)
            attempts += _request_deletion(session, now)
        except BenchlabError as error:
            # A moment without a network must not end a wait of minutes.
            if not (attempts and is_transient(error.__cause__)):
                raise
    raise BenchlabError(
        f"{stack.name} is still {shown} after {TIMEOUT_SECONDS // 60} minutes.\n"
        "Look at its events in the CloudFormation console, and run this again."
    )


def _why_it_stays(session: Session, stack: Stack) -> str:
    reasons = []
    with suppress(BenchlabError):
        reasons = undeleted(session, stack)
    why = "; ".join(reason.rstrip(".") for reason in reasons) or stack.reason
    return (
        f"{stack.name} could not be deleted ({stack.status}): {why}\n"
        "Remove what blocks it, and run this again."
    )


def _request_deletion(session: Session, stack: Stack) -> bool:
    """False while the stack is busy with something that has to end first."""
    with translated():
        try:
            session.cloudformation().delete_stack(StackName=stack.id)
        except ClientError as error:
            if error_code(error) == "ValidationError" and "_IN_PROGRESS" in str(error):
                return False
            raise
    return True
