"""The aws lab: the two instances of a deployed stack, reached through SSM."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

from benchlab.aws.bucket import Bucket
from benchlab.aws.clock import REAL_TIME, Clock, Deadline
from benchlab.aws.commands import command_line
from benchlab.aws.expiry import read_expiry
from benchlab.aws.instances import lab_instances
from benchlab.aws.prices import price_of
from benchlab.aws.run_command import RunCommand
from benchlab.aws.session import Session
from benchlab.aws.stack import Stack, ready_stack
from benchlab.errors import BenchlabError
from benchlab.labs.seam import Lab, Progress, Rental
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
    rental = _rental(session, stack, server_id, client_id)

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
            rental=rental,
        )


def _rental(session: Session, stack: Stack, server_id: str, client_id: str) -> Rental:
    """From the instances, since the user's settings need not be those of the deploy."""
    instances = lab_instances(session, stack.name)
    types = {each.id: each.type for each in instances}
    if missing := {server_id, client_id} - types.keys():
        raise BenchlabError(
            f"{' and '.join(sorted(missing))} of {stack.name} no longer exists.\n"
            "Run benchlab down, then benchlab up."
        )
    price = price_of([types[server_id]], session, session.region)
    return Rental(
        region=session.region,
        server_type=types[server_id],
        client_type=types[client_id],
        server_dollars_per_hour=price.per_host[0],
        price_source=f"{price.source} ({price.date})",
        ends=read_expiry(session, stack, instances).ends,
        extend_command=partial(command_line, session, stack.name, "extend"),
    )
