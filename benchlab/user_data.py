"""The script that a booting host is given: its variables, then bootstrap.sh."""

from dataclasses import asdict, dataclass, fields

from benchlab.paths import USERDATA


@dataclass(frozen=True)
class BootVariables:
    """Each becomes an upper-case shell variable. Any may hold CloudFormation tokens."""

    lab: str
    """Its name."""
    host: str
    """This host's name, which tells one client from another."""
    role: str
    """`server` or `client`."""
    tuning: str
    """The set that this host boots into: the `tuning` setting, or `client`."""
    server_address: str
    """Empty on the server."""
    region: str
    bundle_url: str
    """Fetched with a SigV4 signature made from the instance role's keys."""
    bundle_sha256: str
    signal_url: str
    """A WaitConditionHandle."""
    ready_seconds: str
    """How long the handle waits for the signal, and so how long a client waits for its server."""
    metadata_url: str
    """The instance metadata service, with no path."""
    ssm_agent_url: str
    """The folder above debian_ARCH/amazon-ssm-agent.deb. Empty where a lab has no SSM."""


def without_variables() -> str:
    """What every host's script has in common."""
    return render(BootVariables(*[""] * len(fields(BootVariables))))


def render(variables: BootVariables) -> str:
    values = asdict(variables) | {"expiry_script": (USERDATA / "expiry.sh").read_text("utf-8")}
    # Always quoted, since a token's value is not known here.
    assignments = [
        "{}='{}'".format(name.upper(), value.replace("'", "'\\''"))
        for name, value in values.items()
    ]
    shebang, body = (USERDATA / "bootstrap.sh").read_text("utf-8").split("\n", 1)
    return "\n".join([shebang, *assignments, body])
