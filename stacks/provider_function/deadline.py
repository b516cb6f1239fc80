"""Fixes the time at which the lab is deleted."""

from __future__ import annotations

import time
from datetime import UTC, datetime

import boto3

from stacks.provider_function.common import RETRYING, Answer, Properties

NO_DEADLINE = "none"
DEADLINE_FORMAT = "%Y-%m-%dT%H:%M:%S.000Z"
# Scheduler refuses a start in the past, and open shells are owed their warning.
LEAST_NOTICE_SECONDS = 600


def answer_deadline(properties: Properties, old: Properties, current: str | None) -> Answer:
    """The physical id holds the time of creation, and an update never changes it."""
    now = int(time.time())
    physical_id = current or f"created-{now}"
    ttl = properties.get("TtlSeconds")
    if ttl is None:
        return physical_id, {"At": NO_DEADLINE}
    # The same ttl keeps whatever `benchlab extend` has made of it.
    deadline = scheduled_start(properties["Schedule"]) if ttl == old.get("TtlSeconds") else None
    if deadline is None:
        created = int(physical_id.removeprefix("created-"))
        deadline = datetime.fromtimestamp(max(created + int(ttl), now + LEAST_NOTICE_SECONDS), UTC)
    return physical_id, {"At": deadline.astimezone(UTC).strftime(DEADLINE_FORMAT)}


def scheduled_start(name: str) -> datetime | None:
    scheduler = boto3.client("scheduler", config=RETRYING)
    try:
        return scheduler.get_schedule(Name=name).get("StartDate")
    except scheduler.exceptions.ResourceNotFoundException:
        return None
