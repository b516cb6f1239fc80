"""benchlab plan"""

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from benchlab.cli.measuring import (
    DEFAULT_ROUNDS,
    Baseline,
    BaselineOption,
    Duration,
    Experiment,
    Rounds,
    plan_of,
)
from benchlab.cli.options import AsJson, Overrides, Profile, Region
from benchlab.cli.output import print_json
from benchlab.durations import format_seconds
from benchlab.errors import BenchlabError

if TYPE_CHECKING:
    from benchlab.lifecycle.preflight import Check, Preflight


def plan_command(
    experiment: Experiment = "http",
    baseline: BaselineOption = Baseline.published,
    rounds: Rounds = DEFAULT_ROUNDS,
    duration: Duration = None,
    overrides: Overrides = None,
    region: Region = None,
    profile: Profile = None,
    as_json: AsJson = False,
) -> None:
    """Check the AWS account and price the lab. Nothing is started."""
    from benchlab.lifecycle.preflight import survey
    from benchlab.settings import load_settings, parse_overrides

    settings = load_settings(parse_overrides(overrides or []))
    plan = plan_of(experiment, baseline, rounds, duration)
    preflight = survey(settings, experiment, plan, region=region, profile=profile)
    if as_json:
        print_json(_as_data(preflight))
    else:
        print(describe(preflight), flush=True)
    refuse(preflight.failures)


def refuse(failures: "list[Check]") -> None:
    if failures:
        names = ", ".join(check.name for check in failures)
        raise BenchlabError(f"The lab cannot start yet. See the remedy for: {names}.")


def describe(preflight: "Preflight") -> str:
    return "\n".join([*_lab(preflight), "", *_cost(preflight), "", *_checks(preflight), ""])


def _lab(preflight: "Preflight") -> Iterator[str]:
    settings, session = preflight.settings, preflight.session
    account = f", account {preflight.account}" if preflight.account else ""
    yield f"Lab {settings.name}{f' in {session.region}' if session else ''}{account}"
    for host in _hosts(preflight):
        cpus = f" as {host['cpus']}" if host["cpus"] else ""
        size = f", {host['vcpus']} vCPUs" if host["vcpus"] else ""
        price = host["dollars_per_hour"]
        rate = f"${price:.4f} an hour" if price else "price unknown"
        yield f"  {host['role']}  {host['type']}{size}{cpus}, {rate}"
    yield f"  {settings.os}, kernel {settings.kernel}, tuning {settings.tuning}, ttl {settings.ttl}"


def _cost(preflight: "Preflight") -> Iterator[str]:
    from benchlab.lifecycle.prices import HOURS_A_MONTH, OVERRUN_SECONDS, dollars

    price, lasts = preflight.price, preflight.lasts_seconds
    yield f"Cost: {dollars(price.per_hour)} an hour, with addresses and disks, before tax."
    if lasts is not None:
        yield (
            f"Worst case: {dollars(price.worst_case(lasts))}, for {format_seconds(lasts)} "
            f"and the {OVERRUN_SECONDS // 60}m that the hosts wait if the deletion fails."
        )
    else:
        month = dollars(price.cost(HOURS_A_MONTH * 3600))
        yield f"Worst case: NO LIMIT. With ttl=none it costs {month} a month until it is destroyed."
    yield f"Prices: {price.source} ({price.date})."


def _checks(preflight: "Preflight") -> Iterator[str]:
    width = max(len(check.name) for check in preflight.checks)
    for check in preflight.checks:
        yield f"{check.status:7}  {check.name:{width}}  {check.detail}"
        if check.remedy:
            yield f"{'':{width + 11}}{check.remedy}"


def _hosts(preflight: "Preflight") -> list[dict[str, object]]:
    from benchlab.settings.instance_types import known_types

    settings = preflight.settings.model_dump(mode="json")
    types = preflight.settings.instance_types.items()
    return [
        {
            "role": role,
            "type": name,
            "vcpus": known_types()[name].vcpus if name in known_types() else None,
            "cpus": settings[f"{role}_cpus"],
            "dollars_per_hour": price,
        }
        for (role, name), price in zip(types, preflight.price.per_host, strict=True)
    ]


def _as_data(preflight: "Preflight") -> dict[str, object]:
    settings, price = preflight.settings, preflight.price
    return {
        "name": settings.name,
        "region": preflight.session.region if preflight.session else None,
        "account": preflight.account,
        "hosts": _hosts(preflight),
        "ttl_seconds": settings.ttl_seconds,
        "run_seconds": round(preflight.run_seconds),
        "dollars_per_hour": price.per_hour,
        "dollars_worst_case": price.worst_case(preflight.lasts_seconds),
        "price_source": price.source,
        "price_date": price.date,
        "checks": [asdict(check) for check in preflight.checks],
    }
