"""When a lab will end, as its schedule and its hosts' tags say now."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from benchlab.aws.errors import translated
from benchlab.aws.instances import Instance
from benchlab.aws.names import DEADLINE_FORMAT, HOST_GRACE_SECONDS, SCHEDULE_PREFIX
from benchlab.aws.session import Session
from benchlab.aws.stack import Stack

if TYPE_CHECKING:
    from mypy_boto3_scheduler.type_defs import GetScheduleOutputTypeDef


@dataclass(frozen=True)
class Expiry:
    deletion: datetime | None
    """None if there is no schedule, or someone has disabled it."""
    power_off: datetime | None
    """Of the first host to go."""

    @property
    def ends(self) -> datetime | None:
        return min(filter(None, (self.deletion, self.power_off)), default=None)


def read_expiry(session: Session, stack: Stack, instances: Sequence[Instance]) -> Expiry:
    return Expiry(deletion_time(find_schedule(session, stack)), power_off_time(instances))


def find_schedule(session: Session, stack: Stack) -> "GetScheduleOutputTypeDef | None":
    scheduler = session.scheduler()
    with translated():
        try:
            return scheduler.get_schedule(Name=SCHEDULE_PREFIX + stack.id.rpartition("/")[2])
        except scheduler.exceptions.ResourceNotFoundException:
            return None


def deletion_time(schedule: "GetScheduleOutputTypeDef | None") -> datetime | None:
    if schedule is None or schedule["State"] != "ENABLED" or "StartDate" not in schedule:
        return None
    return schedule["StartDate"].astimezone(UTC)


def power_off_time(instances: Sequence[Instance]) -> datetime | None:
    first = min(filter(None, (_parse(each.deadline_tag) for each in instances)), default=None)
    return first + timedelta(seconds=HOST_GRACE_SECONDS) if first else None


def deadline_tag(deadline: datetime) -> str:
    return deadline.astimezone(UTC).strftime(DEADLINE_FORMAT)


def _parse(tag: str) -> datetime | None:
    try:
        return datetime.fromisoformat(tag) if tag.endswith("Z") else None
    except ValueError:
        return None
