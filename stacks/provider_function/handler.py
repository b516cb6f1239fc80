"""Takes CloudFormation's request to the job that answers it, and always responds."""

from __future__ import annotations

import json
import re
import threading
import time
import urllib.request
from collections.abc import Callable
from typing import Any, Protocol

from stacks.provider_function.common import Answer, Properties, Refusal
from stacks.provider_function.deadline import answer_deadline
from stacks.provider_function.image import answer_image
from stacks.provider_function.sweeps import empty_bucket, sweep_role, sweep_vpc
from stacks.provider_function.zone import answer_zone

SECONDS_TO_RESPOND = 45
# A response may hold 4,096 bytes in all.
LONGEST_REASON = 1500
SWEEPS = {"Custom::RoleSweeper": sweep_role, "Custom::VpcSweeper": sweep_vpc}
ANSWERS: dict[str, Callable[[Properties, str | None], Answer]] = {
    "Custom::Zone": answer_zone,
    "Custom::Image": answer_image,
    "Custom::BucketEmptier": lambda properties, _: (properties["Bucket"], {}),
    "Custom::RoleSweeper": lambda properties, _: (properties["Role"], {}),
    "Custom::VpcSweeper": lambda properties, _: (properties["VpcId"], {}),
}


class Context(Protocol):
    def get_remaining_time_in_millis(self) -> int: ...


def handler(event: dict[str, Any], context: Context) -> None:
    """Always responds, even if the work hangs: silence would stall the stack."""
    outcomes: list[dict[str, object]] = []
    worker = threading.Thread(target=lambda: outcomes.append(outcome_of(event)), daemon=True)
    worker.start()
    worker.join(context.get_remaining_time_in_millis() / 1000 - SECONDS_TO_RESPOND)
    outcome = outcomes[0] if outcomes else failure("AWS did not answer in time. Try again.")
    if event["RequestType"] == "Delete" and event["ResourceType"] in SWEEPS:
        # A sweep only helps. If something is still in the way, the resource that it holds says so.
        outcome["Status"] = "SUCCESS"
    respond(event, outcome)


def outcome_of(event: dict[str, Any]) -> dict[str, object]:
    kind, properties = event["ResourceType"], event["ResourceProperties"]
    try:
        if event["RequestType"] == "Delete":
            if kind == "Custom::BucketEmptier":
                empty_bucket(properties["Bucket"])
            elif kind in SWEEPS:
                SWEEPS[kind](properties)
            return {"Status": "SUCCESS"}
        current = event.get("PhysicalResourceId")
        if kind == "Custom::Deadline":
            old = event.get("OldResourceProperties", {})
            physical_id, attributes = answer_deadline(properties, old, current)
        else:
            physical_id, attributes = ANSWERS[kind](properties, current)
    except Refusal as refusal:
        return failure(str(refusal))
    except Exception as error:
        return failure(f"{type(error).__name__}: {error}")
    return {"Status": "SUCCESS", "PhysicalResourceId": physical_id, "Data": attributes}


def failure(reason: str) -> dict[str, object]:
    plain = re.sub(r"[^ -~]+", " ", reason)
    return {"Status": "FAILED", "Reason": plain[:LONGEST_REASON]}


def respond(event: dict[str, Any], outcome: dict[str, object]) -> None:
    response = {key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")}
    response["PhysicalResourceId"] = event.get("PhysicalResourceId", "not-created")
    # The URL is signed for an empty content type.
    request = urllib.request.Request(
        event["ResponseURL"],
        data=json.dumps(response | outcome).encode(),
        headers={"Content-Type": ""},
        method="PUT",
    )
    for pause in (1, 2, 4, None):
        try:
            urllib.request.urlopen(request, timeout=8).close()
            return
        except OSError:
            if pause is None:
                raise
            time.sleep(pause)
