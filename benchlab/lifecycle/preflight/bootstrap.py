"""Which of the CDK's bootstraps the lab deploys with, and whether it is there."""

from contextlib import suppress

from benchlab.aws.commands import with_profile
from benchlab.aws.errors import translated
from benchlab.aws.session import Session
from benchlab.aws.stack import Stack, find_stack
from benchlab.errors import BenchlabError
from benchlab.lifecycle import cdk, cdk_config
from benchlab.lifecycle.preflight.check import Check
from benchlab.settings import Settings

DEFAULT_QUALIFIER = "hnb659fds"
OLDEST_VERSION = 6
NOT_BOOTSTRAPPED = "The CDK has not been bootstrapped in this account and region."


def deployed_qualifier(session: Session) -> str | None:
    """That of the account's bootstrap stack, unless it is the default or cannot be read."""
    with suppress(BenchlabError):
        if toolkit := find_stack(session, cdk_config.toolkit_name()):
            qualifier = toolkit.parameters.get("Qualifier")
            return None if qualifier == DEFAULT_QUALIFIER else qualifier
    return None


def check_bootstrap(session: Session, account: str, settings: Settings) -> Check:
    qualifier = settings.qualifier
    version = _version(session, qualifier or DEFAULT_QUALIFIER)
    # The lab's tags are for a new bootstrap. On an existing one they would replace its owner's.
    tags = settings.tags if version is None else ()
    words = ["npx", "cdk", *cdk.bootstrap_arguments(session, account, qualifier, tags)]
    command = with_profile(session, words)
    if version is None:
        if toolkit := find_stack(session, cdk_config.toolkit_name()):
            return _unusable(toolkit, qualifier or DEFAULT_QUALIFIER)
        remedy = f"Let benchlab up do it, or run: {command}"
        return Check("bootstrap", "failed", NOT_BOOTSTRAPPED, remedy)
    if not version.isdecimal() or int(version) < OLDEST_VERSION:
        detail = f"The CDK's bootstrap is version {version}; the lab needs {OLDEST_VERSION}."
        remedy = f"Ask its owner to update it. If it is yours and not customized, run: {command}"
        return Check("bootstrap", "failed", detail, remedy)
    if qualifier:
        detail = f"Version {version}, with the qualifier {qualifier}, which plain cdk needs too."
        return Check("bootstrap", "ok", detail)
    return Check("bootstrap", "ok", f"Version {version}.")


def _version(session: Session, qualifier: str) -> str | None:
    ssm = session.ssm(retrying=True)
    with translated():
        try:
            found = ssm.get_parameter(Name=f"/cdk-bootstrap/{qualifier}/version")
        except ssm.exceptions.ParameterNotFound:
            return None
    return found["Parameter"]["Value"]


def _unusable(toolkit: Stack, qualifier: str) -> Check:
    """Bootstrapping over it would replace the template and roles that other apps rely on."""
    detail = (
        f"No bootstrap has the qualifier {qualifier}, and benchlab never changes "
        f"the existing {toolkit.name} ({toolkit.status})."
    )
    its_own = toolkit.parameters.get("Qualifier", qualifier)
    if toolkit.is_changing:
        remedy = "Wait until it ends."
    elif toolkit.status == "ROLLBACK_COMPLETE":
        remedy = "That bootstrap failed. Delete its stack in the CloudFormation console."
    elif its_own != qualifier:
        remedy = f"To use it, set -c qualifier={its_own}."
    else:
        remedy = "Ask its owner to update it, or for the value to give to -c qualifier=."
    return Check("bootstrap", "failed", detail, remedy)
