"""Runs in taskcat's environment: taskcat_driver.py STAGING_FOLDER ACCOUNT [PROFILE]

It creates the stacks, prints them as one line of JSON, and deletes them when its input closes.
It uses taskcat's library, since the command has no pause between the two.
"""

import json
import os
import sys
import time
import traceback
from pathlib import Path
from typing import Any

import boto3
import yaml
from taskcat.testing import CFNTest

POLL_SECONDS = 5


class Progress:
    """In place of taskcat's, which redraws the terminal and looks only once a minute."""

    def report_test_progress(self, stacker: Any) -> None:
        shown: dict[str, str] = {}
        while True:
            for stack in stacker.stacks:
                stack.refresh()
                if shown.get(stack.id) != stack.status:
                    shown[stack.id] = stack.status
                    print(f"{stack.region_name} {stack.test_name}: {stack.status}", flush=True)
            if not stacker.status()["IN_PROGRESS"]:
                return
            time.sleep(POLL_SECONDS)


def use_credentials_of(profile: str | None, account: str) -> None:
    """taskcat asks for the profile `default`, even where AWS_PROFILE or keys say otherwise."""

    def session(region_name: str | None = None, **_: object) -> boto3.session.Session:
        return boto3.session.Session(region_name=region_name, profile_name=profile)

    setattr(boto3, "Session", session)  # noqa: B010
    found = session("us-east-1").client("sts").get_caller_identity()["Account"]
    if found != account:
        raise RuntimeError(f"taskcat would use account {found}, not {account}")


def main(folder: str, account: str, profile: str | None = None) -> None:
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    use_credentials_of(profile, account)
    # From a dictionary, so that the user's own ~/.taskcat.yml plays no part.
    test = CFNTest.from_dict(yaml.safe_load(Path(folder, ".taskcat.yml").read_bytes()), folder)
    test.printer, test.dont_wait_for_delete = Progress(), False
    try:
        test.run()
        stacks = [
            {
                "region": s.region_name,
                "preset": s.test_name,
                "status": s.status,
                "reason": s.status_reason,
            }
            for s in test.result
        ]
        print(json.dumps(stacks), file=answer, flush=True)
        sys.stdin.read()
    finally:
        test.clean_up()


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
        status = 0
    except Exception as error:
        print("taskcat:", *traceback.format_exception_only(error), end="", file=sys.stderr)
        status = 1
    os._exit(status)  # taskcat's timers would keep the process for a minute.
