"""The aws lab: the two instances of a deployed stack, reached through SSM."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

from benchlab.aws.bucket import Bucket
from benchlab.aws.clock import REAL_TIME, Clock, Deadline
from benchlab.aws.commands import command_line
from benchlab.aws.expiry import read_expiry
from benchlab.aws.instances import lab_instances
from benchlab.aws.run_command import RunCommand
from benchlab.aws.session import Session
from benchlab.aws.stack import ready_stack
from benchlab.labs.seam import Lab, Lease, Progress
from benchlab.labs.ssm_host import SsmHost
from benchlab.settings import Settings

ONLINE_SECONDS = 180


@contextmanager
def open_lab(
    settings: Settings,
    progress: Progress,
    *,
    region: str | None,
    profile: str | None,
    clock: Clock = REAL_TIME,
) -> Iterator[Lab]:
    """The stack is neither started nor stopped here."""
    with reach_lab(Session(region=region, profile=profile), settings.name, progress, clock) as lab:
        yield lab


@contextmanager
def reach_lab(session: Session, name: str, progress: Progress, clock: Clock) -> Iterator[Lab]:
    progress(f"Looking for the stack {name} in {session.region}")
    stack = ready_stack(session, name)
    server_id, client_id = stack.output("ServerInstanceId"), stack.output("ClientInstanceId")
    server_address = stack.output("ServerAddress")
    bucket = Bucket(session, stack.output("Bucket"))
    instances = lab_instances(session, name)
    ends = read_expiry(session, stack, instances).ends
    server_type = next((each.type for each in instances if each.id == server_id), "")
    extend = partial(command_line, session, name, "extend")
    lease = Lease(ends, server_type, extend) if ends else None

    ssm = session.ssm()
    on_server = RunCommand(ssm, server_id, f"server {server_id}")
    on_client = RunCommand(ssm, client_id, f"client {client_id}")
    progress("Waiting for both hosts to be online in Systems Manager")
    on_server.wait_until_online(Deadline(clock, ONLINE_SECONDS))
    on_client.wait_until_online(Deadline(clock, ONLINE_SECONDS))

    with (
        closing(SsmHost(on_server, bucket, clock)) as server,
        closing(SsmHost(on_client, bucket, clock)) as client,
    ):
        yield Lab(
            kind="aws",
            description=f"stack {stack.name} in {session.region}",
            server=server,
            client=client,
            server_address=server_address,
            lease=lease,
        )
