"""Moves a lab's deadline in both of its places: the hosts' tags, and then the schedule."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from benchlab.aws.errors import cause_of, is_denied, translated
from benchlab.aws.expiry import (
    Expiry,
    deadline_tag,
    deletion_time,
    find_schedule,
    power_off_time,
)
from benchlab.aws.instances import Instance, lab_instances
from benchlab.aws.names import DEADLINE_TAG
from benchlab.aws.session import Session
from benchlab.aws.stack import Stack, lab_stack
from benchlab.durations import format_seconds
from benchlab.errors import BadInput, BenchlabError
from benchlab.settings.ttl import LONGEST_SECONDS

if TYPE_CHECKING:
    from mypy_boto3_scheduler.type_defs import GetScheduleOutputTypeDef

UNMOVED = "The deadline has not moved."


def extend(session: Session, name: str, seconds: float) -> datetime:
    """Returns the new deadline. The stack is not updated, so no host can be replaced."""
    stack = _settled_lab(session, name)
    schedule, hosts = find_schedule(session, stack), lab_instances(session, name)
    if not hosts:
        raise BenchlabError(f"{name} has no hosts left.\nRun benchlab down, then benchlab up.")
    ends = Expiry(deletion_time(schedule), power_off_time(hosts)).ends
    if ends is None:
        raise BenchlabError(f"{name} has no deadline to move.\nTo give it one, deploy with a ttl.")
    now = datetime.now(UTC)
    deadline = (max(ends, now) + timedelta(seconds=seconds)).replace(microsecond=0)
    if deadline - now > timedelta(seconds=LONGEST_SECONDS):
        room = LONGEST_SECONDS - max(0.0, (ends - now).total_seconds())
        raise BadInput(
            f"A lab can have at most {format_seconds(LONGEST_SECONDS)} left.\n"
            f"Extend it by {format_seconds(max(0.0, room))} or less, and again later."
        )

    # In this order, whatever goes wrong between the two, the old schedule still ends the lab.
    try:
        _tag(session, [host.id for host in hosts], deadline_tag(deadline))
        if schedule:
            _reschedule(session, stack, schedule, deadline)
    except BenchlabError as error:
        raise BenchlabError(f"{error} {_undo(session, hosts)}") from error
    except KeyboardInterrupt:
        # The schedule may have moved by now, and then the tags must stay with it.
        if not _starts_at(session, stack, deadline):
            _undo(session, hosts)
        raise
    _settled_lab(session, name)  # The old deadline may have struck meanwhile.
    return deadline


def _settled_lab(session: Session, name: str) -> Stack:
    stack = lab_stack(session, name)
    if stack.status.startswith("DELETE"):
        raise BenchlabError(
            f"It is too late: {name} is being deleted.\nStart another lab with benchlab up."
        )
    if stack.is_changing:
        raise BenchlabError(
            f"{name} is being deployed ({stack.status}), which sets its deadline too.\n"
            "Extend it when the deploy has ended."
        )
    return stack


def _tag(session: Session, instance_ids: Sequence[str], value: str) -> None:
    with translated():
        session.ec2().create_tags(
            Resources=instance_ids, Tags=[{"Key": DEADLINE_TAG, "Value": value}]
        )


def _reschedule(
    session: Session, stack: Stack, schedule: "GetScheduleOutputTypeDef", deadline: datetime
) -> None:
    scheduler = session.scheduler()
    # An update resets every field that it leaves out.
    shape = scheduler.meta.service_model.operation_model("UpdateSchedule").input_shape
    assert shape
    fields: dict[str, Any] = {key: value for key, value in schedule.items() if key in shape.members}
    fields |= {"StartDate": deadline, "State": "ENABLED"}
    try:
        with translated():
            scheduler.update_schedule(**fields)
    except BenchlabError:
        # Only the reply may have been lost.
        if not _starts_at(session, stack, deadline):
            raise


def _starts_at(session: Session, stack: Stack, deadline: datetime) -> bool:
    with suppress(BenchlabError):
        return deletion_time(find_schedule(session, stack)) == deadline
    return False


def _undo(session: Session, hosts: Sequence[Instance]) -> str:
    """Says where that leaves the lab."""
    try:
        for host in hosts:
            _tag(session, [host.id], host.deadline_tag)
    except BenchlabError as error:
        if is_denied(error):  # Then they were never changed.
            return UNMOVED
        return f"Count on the old deadline; the hosts' tags may be later ({cause_of(error)})."
    return UNMOVED
