"""A server's recipe: how to run it and what it must answer."""

import tomllib

from pydantic import BaseModel, ConfigDict

from benchlab.paths import USERDATA


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    description: str = ""
    run: str
    probe: str | None = None
    path: str
    expect: str
    options: dict[str, dict[str, str]] = {}


def load_recipe(server: str) -> Recipe:
    text = (USERDATA / "servers" / server / "recipe.toml").read_text(encoding="utf-8")
    return Recipe.model_validate(tomllib.loads(text))


def server_names() -> list[str]:
    return sorted(path.parent.name for path in USERDATA.glob("servers/*/recipe.toml"))
