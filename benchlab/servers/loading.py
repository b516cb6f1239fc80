"""From a server's name to its recipe, or to a refusal that says where the fault is."""

import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from benchlab.errors import BadInput
from benchlab.paths import USERDATA
from benchlab.servers.image import locate_image
from benchlab.servers.recipe import LONGEST_BODY, Recipe, WrittenRecipe
from benchlab.servers.script import pack_script_folder
from benchlab.servers.source import digest_of, pack_source
from benchlab.settings.choices import choices, suggestion
from benchlab.settings.loading import FILE_NAME, server_tables
from benchlab.settings.toml_file import read_text, read_toml
from benchlab.strict import first_fault

OWN_SERVER = "tserve"
OWN_SERVERS = (OWN_SERVER, "techo")
"""Every host builds these beside twrk."""
BUILT_IN = USERDATA / "servers"
NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,39}")


def built_in_names() -> list[str]:
    return sorted(path.parent.name for path in BUILT_IN.glob("*/recipe.toml"))


def built_in_for(protocol: str) -> list[str]:
    return [name for name in built_in_names() if _written(name)[0].protocol == protocol]


def describe_servers() -> dict[str, str]:
    names = [*built_in_names(), *_own_tables()]
    return {name: _written(name)[0].description for name in names}


def only_own_server() -> str:
    names = list(_own_tables())
    if not names:
        raise BadInput(
            f"There is no server of your own, since {FILE_NAME} here declares none.\n"
            "benchlab init shows how to add one."
        )
    if len(names) > 1:
        raise BadInput(f"{FILE_NAME} has several servers: {', '.join(names)}.\nGive --server.")
    return names[0]


def load_recipe(typed: str) -> Recipe:
    name = typed.strip().lower()
    written, folder, place = _written(name)
    found: dict[str, Any] = {"name": name}
    if written.script:
        found |= _script(folder / Path(written.script).expanduser(), place)
    if written.image:
        try:
            found |= locate_image(written.image, folder)
        except BadInput as error:
            raise BadInput(f"{place}: image: {error}") from None
    if name in OWN_SERVERS or written.image:
        return Recipe.model_validate(written.model_dump() | found)
    # A built-in server's folder is wherever benchlab is installed, so a run does not keep that.
    if written.source and name not in built_in_names():
        found["source"] = str((folder / Path(written.source).expanduser()).resolve())
    recipe = Recipe.model_validate(written.model_dump() | found)
    # An absolute source stands alone.
    archive = pack_source(None if recipe.source is None else BUILT_IN / name / recipe.source)
    return recipe.model_copy(
        update={"digest": digest_of(recipe, archive), "source_archive": archive}
    )


def _written(name: str) -> tuple[WrittenRecipe, Path, str]:
    """With the folder that its paths start from, and what a refusal calls it."""
    if name in built_in_names():
        folder = BUILT_IN / name
        table, place = read_toml(folder / "recipe.toml"), f"{folder / 'recipe.toml'}"
    elif name in (own := _own_tables()):
        table, folder, place = own[name], Path(), f"{FILE_NAME}: servers.{name}"
    else:
        known = [*built_in_names(), *own]
        raise BadInput(
            f"There is no server {name!r}.{suggestion(name, known)}\n"
            f"{choices(known)} benchlab init shows how to add your own."
        )
    try:
        written = WrittenRecipe.model_validate(table)
    except ValidationError as error:
        raise BadInput(f"{place}: {_explain(error)}") from None
    if name not in built_in_names() and written.protocol in ("files", "bypass"):
        raise BadInput(
            f"{place}: protocol: only a built-in server has {written.protocol}. Use http or udp."
        )
    return written, folder, place


def _own_tables() -> dict[str, dict[str, Any]]:
    tables: dict[str, dict[str, Any]] = {}
    for typed, table in server_tables().items():
        name, place = typed.strip().lower(), f"{FILE_NAME}: servers.{typed}"
        if not isinstance(table, dict):
            raise BadInput(f"{place} is not a server.\nStart each with a line like [servers.mine].")
        if not NAME.fullmatch(name):
            raise BadInput(f"{place}: use up to 40 letters, digits and . _ - for its name.")
        if name in tables or name in built_in_names():
            raise BadInput(f"{place}: there is already a server of that name.\nRename yours.")
        tables[name] = table
    return tables


def _explain(error: ValidationError) -> str:
    keys, cause = first_fault(error)
    return "".join(f"{key}: " for key in keys if isinstance(key, str) and "[" not in key) + cause


def _script(path: Path, place: str) -> dict[str, object]:
    try:
        text = read_text(path)
        if len(text) > LONGEST_BODY:
            raise BadInput(f"{path} is over {LONGEST_BODY // 1024} KiB. Move data to other files.")
        archive, digest = pack_script_folder(path.resolve(), text)
    except BadInput as error:
        raise BadInput(f"{place}: script: {error}") from None
    return {"script_text": text, "script_digest": digest, "script_archive": archive}
