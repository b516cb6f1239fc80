"""The aws lab: the instances of a deployed stack, reached through SSM."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from benchlab.aws.bucket import Bucket
from benchlab.aws.clock import REAL_TIME, Clock, Deadline
from benchlab.aws.commands import command_line
from benchlab.aws.expiry import read_expiry
from benchlab.aws.instances import lab_instances
from benchlab.aws.names import DATA_ADDRESS_OUTPUT, instance_output
from benchlab.aws.prices import price_of
from benchlab.aws.run_command import RunCommand
from benchlab.aws.session import Session
from benchlab.aws.stack import Stack, ready_stack
from benchlab.errors import BenchlabError
from benchlab.labs.ssm_host import SsmHost
from benchlab.roles import MOST_CLIENTS, client_names
from benchlab.seam import CloudDetails, DataPath, Lab, Progress
from benchlab.settings import Settings

ONLINE_SECONDS = 180
WITHOUT_GROUP = (
    "Without a placement group the hosts may be further apart. A longer round trip caps the rate "
    "of a fixed number of connections, which can hide the later steps' gains, and one flow gets "
    "at most 5 Gbps instead of 10. Do not compare the figures with those of a lab that has one."
)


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
        if lab.caveat:
            progress(lab.caveat)
        yield lab


@contextmanager
def reach_lab(session: Session, name: str, progress: Progress, clock: Clock) -> Iterator[Lab]:
    progress(f"Looking for the stack {name} in {session.region}")
    stack = ready_stack(session, name)
    ids = _instance_ids(stack)
    server_address = stack.output("ServerAddress")
    data_address = stack.outputs.get(DATA_ADDRESS_OUTPUT)
    bucket = Bucket(session, stack.output("Bucket"))
    cloud = _cloud_details(session, stack, ids)

    ssm = session.ssm()
    commands = [RunCommand(ssm, id_, f"{host} {id_}") for host, id_ in ids.items()]
    progress("Waiting for the hosts to be online in Systems Manager")
    for each in commands:
        each.wait_until_online(Deadline(clock, ONLINE_SECONDS))

    with ExitStack() as opened:
        server, client, *more_clients = (
            opened.enter_context(closing(SsmHost(each, bucket, clock))) for each in commands
        )
        yield Lab(
            kind="aws",
            description=f"stack {stack.name} in {session.region}"
            + (f", with {cloud.clients} clients" if more_clients else ""),
            server=server,
            client=client,
            more_clients=more_clients,
            server_address=server_address,
            caveat="" if cloud.placement_group else WITHOUT_GROUP,
            cloud=cloud,
            data_path=DataPath(data_address) if data_address else None,
        )


def _instance_ids(stack: Stack) -> dict[str, str]:
    """By name. The stack says how many clients there are, whatever the settings say now."""
    count = sum(instance_output(name) in stack.outputs for name in client_names(MOST_CLIENTS))
    return {name: stack.output(instance_output(name)) for name in ("server", *client_names(count))}


def _cloud_details(session: Session, stack: Stack, ids: Mapping[str, str]) -> CloudDetails:
    """From the instances, since the user's settings need not be those of the deploy."""
    instances = lab_instances(session, stack.name)
    types = {each.id: each.type for each in instances}
    if missing := set(ids.values()) - types.keys():
        raise BenchlabError(
            f"{' and '.join(sorted(missing))} of {stack.name} no longer exists.\n"
            "Run benchlab down, then benchlab up."
        )
    price = price_of([types[ids["server"]]], session, session.region)
    return CloudDetails(
        region=session.region,
        server_type=types[ids["server"]],
        client_type=types[ids["client"]],
        server_dollars_per_hour=price.per_host[0],
        price_source=f"{price.source} ({price.date})",
        ends=read_expiry(session, stack, instances).ends,
        extend_command=partial(command_line, session, stack.name, "extend"),
        clients=len(ids) - 1,
        read_end=lambda: read_expiry(session, stack, lab_instances(session, stack.name)).ends,
        placement_group=all(
            each.is_in_placement_group for each in instances if each.id in ids.values()
        ),
    )
