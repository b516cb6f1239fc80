"""Options that several commands share."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("-c", metavar="KEY=VALUE", help="Override a setting of lab.toml."),
]
Profile = Annotated[str | None, typer.Option(help="AWS profile.")]
Region = Annotated[str | None, typer.Option(help="AWS region.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


def lab_name(overrides: list[str] | None) -> str:
    from benchlab.settings import load_name, parse_overrides

    return load_name(parse_overrides(overrides or []))
