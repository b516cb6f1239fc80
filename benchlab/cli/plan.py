"""benchlab plan"""

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from benchlab.cli import measuring
from benchlab.cli.options import AsJson, Overrides, Profile, Region
from benchlab.cli.output import print_json
from benchlab.durations import format_seconds
from benchlab.errors import BenchlabError
from benchlab.roles import role_of

if TYPE_CHECKING:
    from benchlab.lifecycle.preflight import Check, Preflight


def plan_command(
    experiment: measuring.Experiment = "http",
    steps: measuring.Steps = None,
    ablate: measuring.Ablate = False,
    server: measuring.Servers = None,
    baseline: measuring.BaselineOption = None,
    rounds: measuring.Rounds = None,
    duration: measuring.Duration = None,
    time: measuring.Time = None,
    whole_trials: measuring.WholeTrials = False,
    overrides: Overrides = None,
    region: Region = None,
    profile: Profile = None,
    as_json: AsJson = False,
) -> None:
    """Check the AWS account and price the lab. Nothing is started."""
    from benchlab.lifecycle.preflight import check_everything
    from benchlab.settings import parse_overrides

    plan = measuring.plan_of(experiment, server, baseline, rounds, duration, steps, ablate)
    plan = measuring.with_options(plan, time, whole_trials)
    preflight = check_everything(
        parse_overrides(overrides or []), plan, region=region, profile=profile
    )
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
    parts = (_lab, _cost, _time, _checks)
    return "\n\n".join("\n".join(part(preflight)) for part in parts) + "\n"


def _lab(preflight: "Preflight") -> Iterator[str]:
    from benchlab.labs.aws import WITHOUT_GROUP
    from benchlab.settings.tags import format_tags

    settings, session = preflight.settings, preflight.session
    account = f", account {preflight.account}" if preflight.account else ""
    yield f"Lab {settings.name}{f' in {session.region}' if session else ''}{account}"
    if preflight.preset_is_the_experiments:
        yield (
            f"  No preset or type is given, so it has the preset {settings.preset}, "
            f"which {preflight.plan.experiment.name} needs."
        )
    for host in _hosts(preflight):
        cpus = f" as {host['cpus']}" if host["cpus"] else ""
        size = f", {host['vcpus']} vCPUs" if host["vcpus"] else ""
        price = host["dollars_per_hour"]
        rate = f"${price:.4f} an hour" if price else "price unknown"
        yield f"  {host['role']}  {host['type']}{size}{cpus}, {rate}"
    yield f"  {settings.os}, kernel {settings.kernel}, tuning {settings.tuning}, ttl {settings.ttl}"
    if settings.permissions_boundary:
        yield f"  Each role has the permissions boundary {settings.permissions_boundary}."
    if settings.tags:
        yield f"  Tags: {format_tags(settings.tags)}"
    if not settings.placement_group:
        yield f"  {WITHOUT_GROUP}"


def _cost(preflight: "Preflight") -> Iterator[str]:
    from benchlab.aws.prices import HOURS_A_MONTH, OVERRUN_SECONDS, dollars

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


def _time(preflight: "Preflight") -> Iterator[str]:
    from benchlab.lifecycle.preflight.hardware import burst_note

    yield f"Time: {format_seconds(preflight.run_seconds + 59)} for the run, by these allowances:"
    for term in preflight.run_terms:
        seconds = term.count * term.seconds_each
        sum_ = f"{term.count:4} {term.what:12} x {term.seconds_each:4g} s = {seconds:6,.0f} s"
        yield f"{sum_}  ({term.made_of})"
    plan = preflight.plan
    yield f"That is {plan.rounds} rounds of {len(plan.variants)} configurations."
    if note := burst_note(plan.experiment, preflight.settings):
        yield note


def _checks(preflight: "Preflight") -> Iterator[str]:
    width = max(len(check.name) for check in preflight.checks)
    for check in preflight.checks:
        first, *rest = [*check.detail.split("\n"), *filter(None, [check.remedy])]
        yield f"{check.status:7}  {check.name:{width}}  {first}"
        yield from (f"{'':{width + 11}}{line}" for line in rest)


def _hosts(preflight: "Preflight") -> list[dict[str, object]]:
    from benchlab.settings.instance_types import known_types

    settings = preflight.settings.model_dump(mode="json")
    types = preflight.settings.instance_types.items()
    return [
        {
            "role": role,
            "type": name,
            "vcpus": known_types()[name].vcpus if name in known_types() else None,
            "cpus": settings[f"{role_of(role)}_cpus"],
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
        "preset": settings.preset,
        "hosts": _hosts(preflight),
        "ttl_seconds": settings.ttl_seconds,
        "servers": preflight.plan.server_names,
        "rounds": preflight.plan.rounds,
        "run_seconds": round(preflight.run_seconds),
        "run_terms": [asdict(term) for term in preflight.run_terms],
        "dollars_per_hour": price.per_hour,
        "dollars_worst_case": price.worst_case(preflight.lasts_seconds),
        "price_source": price.source,
        "price_date": price.date,
        "checks": [asdict(check) for check in preflight.checks],
    }
