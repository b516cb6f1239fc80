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
    """A bad value for another setting must not stand between a user and `down`."""
    from benchlab.settings import load_settings, parse_overrides

    return load_settings(parse_overrides(overrides or []), only={"name"}).name
