"""What a lab costs: from AWS's price list, or else from the dated copy in prices.csv."""

import csv
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchlab.aws.errors import translated
from benchlab.aws.names import HOST_GRACE_SECONDS
from benchlab.aws.session import Session
from benchlab.errors import BenchlabError

TABLE_REGION = "us-east-1"
HOURS_A_MONTH = 730
# At us-east-1's rates, for each host: a public IPv4 address and 20 GiB of gp3.
EXTRAS_PER_HOUR = 0.005 + 20 * 0.08 / HOURS_A_MONTH
# If the deletion fails, a host looks at its deadline once a minute.
OVERRUN_SECONDS = HOST_GRACE_SECONDS + 60
ON_DEMAND_LINUX = {
    "operatingSystem": "Linux",
    "tenancy": "Shared",
    "preInstalledSw": "NA",
    "capacitystatus": "Used",
}


@dataclass(frozen=True)
class Price:
    per_host: tuple[float | None, ...]
    """Dollars an hour for each instance alone, or None where no price is known."""
    source: str
    date: str

    @property
    def per_hour(self) -> float | None:
        if None in self.per_host:
            return None
        return sum((price or 0) + EXTRAS_PER_HOUR for price in self.per_host)

    def cost(self, seconds: float) -> float | None:
        return None if self.per_hour is None else self.per_hour * seconds / 3600

    def worst_case(self, ttl_seconds: int | None) -> float | None:
        return None if ttl_seconds is None else self.cost(ttl_seconds + OVERRUN_SECONDS)


def price_of(types: Sequence[str], session: Session | None, region: str | None) -> Price:
    """Never fails. With no session, AWS is not asked."""
    if session and types:
        with suppress(BenchlabError):
            listed = {name: _listed(session, name) for name in dict.fromkeys(types)}
            if all(listed.values()):
                prices, dates = zip(*(max(listed[name]) for name in types), strict=True)
                return Price(prices, f"AWS's price list for {session.region}", min(dates))
    date, table = _table()
    source = f"benchlab's copy of the prices in {TABLE_REGION}"
    if region != TABLE_REGION:
        source += f"; {region or 'another region'} may cost more"
    return Price(tuple(map(table.get, types)), source, date)


def dollars(amount: float | None) -> str:
    return "an unknown amount" if amount is None else f"${amount:,.2f}"


def _listed(session: Session, instance_type: str) -> list[tuple[float, str]]:
    """Hourly prices, each with its date of publication."""
    wanted = ON_DEMAND_LINUX | {"instanceType": instance_type, "regionCode": session.region}
    with translated():
        paginator = session.pricing().get_paginator("get_products")
        pages = paginator.paginate(
            ServiceCode="AmazonEC2",
            Filters=[{"Type": "TERM_MATCH", "Field": k, "Value": v} for k, v in wanted.items()],
        )
        products = [json.loads(text) for page in pages for text in page["PriceList"]]
    return [
        (price, product["publicationDate"][:10])
        for product in products
        for term in product["terms"].get("OnDemand", {}).values()
        for dimension in term["priceDimensions"].values()
        if dimension["unit"] == "Hrs" and (price := float(dimension["pricePerUnit"].get("USD", 0)))
    ]


@cache
def _table() -> tuple[str, dict[str, float]]:
    with Path(__file__).with_suffix(".csv").open(newline="") as file:
        (_, date), *rows = csv.reader(file)
    return date, {name: float(price) for name, price in rows}
