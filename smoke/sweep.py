"""Removes what smoke tests made: stacks, then the retained roles, and taskcat's buckets."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from benchlab.aws.clock import REAL_TIME
from benchlab.aws.errors import cause_of, translated
from benchlab.aws.session import Session
from benchlab.aws.stack import all_labs
from benchlab.errors import BenchlabError
from benchlab.labs.seam import Progress
from benchlab.lifecycle.down import delete_stack


@dataclass(frozen=True)
class Thing:
    name: str
    remove: Callable[[], None]


def sweep(session: Session, regions: Sequence[str], prefix: str, progress: Progress) -> list[str]:
    """Returns what could not be removed, or looked for, and why. No failure stops the rest."""
    problems: list[str] = []

    def attempt(thing: Thing) -> None:
        try:
            with translated():
                thing.remove()
        except BenchlabError as error:
            problems.append(f"{thing.name}: {cause_of(error)}")

    def remove_all(what: str, things: Iterator[Thing]) -> None:
        found: list[Thing] = []
        attempt(Thing(what, lambda: found.extend(things)))
        with ThreadPoolExecutor() as pool:
            list(pool.map(attempt, found))

    def in_region(region: str) -> None:
        remove_all(f"stacks in {region}", _stacks(session.in_region(region), prefix, progress))

    with ThreadPoolExecutor(len(regions)) as pool:
        list(pool.map(in_region, regions))
    if problems:
        problems.append("roles: kept, since a stack that remains needs its role to delete itself")
    else:
        remove_all("roles", _roles(session, prefix))
    for region in regions:
        remove_all(f"buckets in {region}", _buckets(session.in_region(region), prefix))
    return problems


def _stacks(session: Session, prefix: str, progress: Progress) -> Iterator[Thing]:
    for stack in all_labs(session):
        if stack.name.startswith(f"{prefix}-"):
            remove = partial(delete_stack, session, stack, progress, REAL_TIME)
            yield Thing(f"stack {stack.name} in {session.region}", remove)


def _roles(session: Session, prefix: str) -> Iterator[Thing]:
    iam = session.iam()

    def remove(name: str) -> None:
        for policy in iam.list_role_policies(RoleName=name)["PolicyNames"]:
            iam.delete_role_policy(RoleName=name, PolicyName=policy)
        iam.delete_role(RoleName=name)

    for page in iam.get_paginator("list_roles").paginate(PathPrefix=f"/{prefix}"):
        for role in page["Roles"]:
            yield Thing(f"role {role['RoleName']}", partial(remove, role["RoleName"]))


def _buckets(session: Session, prefix: str) -> Iterator[Thing]:
    s3 = session.s3()

    def remove(name: str) -> None:
        for key in (
            s3.get_paginator("list_objects_v2").paginate(Bucket=name).search("Contents[].Key")
        ):
            if key:
                s3.delete_object(Bucket=name, Key=key)
        s3.delete_bucket(Bucket=name)

    for name in s3.get_paginator("list_buckets").paginate().search("Buckets[].Name"):
        if name.startswith(f"{prefix}-") and name.endswith(f"-{session.region}"):
            yield Thing(f"bucket {name}", partial(remove, name))
