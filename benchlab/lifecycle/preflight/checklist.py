"""Makes every check, and prices the lab."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from benchlab.aws.prices import Price, price_of
from benchlab.aws.session import NoRegion, Session
from benchlab.errors import BadInput, BenchlabError
from benchlab.lifecycle import cdk_config
from benchlab.lifecycle.preflight import (
    account,
    bootstrap,
    data_path,
    hardware,
    local,
    network,
    quota,
    zones,
)
from benchlab.lifecycle.preflight.check import Check, attempt, from_error
from benchlab.model.plan import Plan
from benchlab.runner.estimate import Estimate, Term, total_seconds
from benchlab.runner.method import with_method
from benchlab.settings import Settings, load_settings
from benchlab.settings.loading import chooses_hosts
from benchlab.settings.values import folded_key


@dataclass(frozen=True)
class Preflight:
    settings: Settings
    session: Session | None
    """None with no region."""
    account: str | None
    """None with no working credentials."""
    price: Price
    run_terms: list[Term]
    lasts_seconds: int | None
    """From now to the deadline. For a running lab that is not its ttl."""
    checks: list[Check]
    plan: Plan
    """With the rounds that `run_terms` counts."""
    preset_is_the_experiments: bool

    @property
    def run_seconds(self) -> float:
        return total_seconds(self.run_terms)

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if check.status == "failed"]

    @property
    def needs_bootstrap(self) -> bool:
        return any(check.detail == bootstrap.NOT_BOOTSTRAPPED for check in self.checks)

    @property
    def obstacles(self) -> list[Check]:
        """The failures that `up` cannot mend."""
        return [check for check in self.failures if check.detail != bootstrap.NOT_BOOTSTRAPPED]


def check_everything(
    overrides: Mapping[str, str], plan: Plan, *, region: str | None, profile: str | None
) -> Preflight:
    """`overrides` are those of -c. With no preset or type given, the experiment's preset holds."""
    preset = None if chooses_hosts(overrides) else plan.experiment.needs.preset
    if preset:
        others = {key: value for key, value in overrides.items() if folded_key(key) != "preset"}
        overrides = others | {"preset": preset}
    settings = load_settings(overrides, cdk_context=cdk_config.account_settings())
    qualifier = settings.qualifier or cdk_config.context_qualifier()
    session = account_id = None
    try:
        session = Session(region=region, profile=profile)
        account_id, first = account.identify(session)
    except NoRegion as error:
        first = from_error("region", "failed", error)
    except BadInput:
        raise
    except BenchlabError as error:
        first = from_error("credentials", "failed", error)

    if session and account_id and not qualifier:
        qualifier = bootstrap.deployed_qualifier(session)
    settings = settings.model_copy(update={"qualifier": qualifier})

    checks = [first]
    for name, check in _account_checks(settings, plan.experiment.protocol == "udp").items():
        if session and account_id:
            checks.append(attempt(name, partial(check, session, account_id)))
        else:
            checks.append(Check(name, "skipped", f"It needs the {first.name}."))
    plan = with_method(plan)
    estimate, left = Estimate(plan, server_type=settings.server_type), None
    checks += hardware.check_types(plan.experiment, settings)
    checks += data_path.check_data_path(plan.experiment.protocol, settings)
    checks += [local.check_node(), local.check_plugin()]
    try:
        if session and account_id:
            left = account.seconds_left_after_deploy(session, settings)
        checks.append(local.check_time(estimate, settings, left))
    except BenchlabError as error:
        checks.append(from_error("time", "warning", error, "Not checked. "))
    types = list(settings.instance_types.values())
    price = price_of(types, session if account_id else None, session.region if session else None)
    lasts = settings.ttl_seconds if left is None else int(left)
    return Preflight(
        settings,
        session,
        account_id,
        price,
        estimate.from_the_start(),
        lasts,
        checks,
        plan,
        bool(preset),
    )


def _account_checks(
    settings: Settings, uses_udp: bool
) -> dict[str, Callable[[Session, str], Check]]:
    types = list(settings.instance_types.values())
    check_place = network.check_subnet if settings.subnet_id else zones.check_zone
    checks: dict[str, Callable[[Session, str], Check]] = {
        "bootstrap": partial(bootstrap.check_bootstrap, settings=settings),
        "name": lambda session, _: account.check_name(session, settings),
        "zone": lambda session, _: check_place(session, settings),
        "internet": lambda session, _: network.check_public_access(session, settings),
        "quota": lambda session, id_: quota.check_quota(session, id_, settings.name, types),
    }
    if settings.security_group_id:
        checks["security group"] = lambda session, _: network.check_security_group(
            session, settings, uses_udp=uses_udp
        )
    return checks
