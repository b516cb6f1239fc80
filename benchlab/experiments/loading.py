"""From a name or a file to an Experiment, or to a refusal that says where the fault is."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from benchlab.agents import ask_local_agent
from benchlab.errors import BadInput
from benchlab.experiments import model
from benchlab.experiments.model import Experiment
from benchlab.experiments.sweep import SweepPoints
from benchlab.servers import OWN_SERVER, built_in_for, load_recipe
from benchlab.servers.recipe import Recipe
from benchlab.settings.choices import choices
from benchlab.settings.toml_file import read_toml
from benchlab.strict import Strict, first_fault

FOLDER = Path(__file__).parent


def experiment_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def load_experiment(source: str, servers: Sequence[str] = ()) -> Experiment:
    """A built-in one by name, or the user's by path. `servers` are those named by --server."""
    if (name := source.strip().lower()) in experiment_names():
        return Experiment.model_validate({"name": name, **_built_in(name)})
    path = Path(source)
    if not path.exists() and not path.suffix and path.name == source:
        raise BadInput(
            f"There is no experiment {source!r}. {choices(experiment_names())}\n"
            "Or give the path of a TOML file."
        )
    own = _by_key(read_toml(path), Experiment, str(path))
    base = _extended(path, own.pop("extends", None))
    theirs = base.get("server", OWN_SERVER).replace(model.EVERY_SERVER, OWN_SERVER)
    if base and str(own.get("server", theirs)).strip().lower() != theirs:
        for part in (base.get("baseline", {}), *base["steps"]):
            part.pop("published", None)  # They are another program's.
    inherited = base.get("steps", [])
    if isinstance(own.get("steps", []), list):
        own["steps"] = inherited + own.get("steps", [])
    for table, kind in (("load", model.Load), ("sweep", SweepPoints)):
        if isinstance(own.get(table), dict):
            own[table] = base.get(table, {}) | _by_key(own[table], kind, f"{path}: {table}")
    try:
        experiment = Experiment.model_validate({**base, "name": path.stem, **own})
    except ValidationError as error:
        raise BadInput(f"{path}: {_explain(error, len(inherited))}") from None
    _check_settings(path, experiment, servers)
    return experiment


def _built_in(name: str) -> dict[str, Any]:
    return read_toml(FOLDER / f"{name}.toml")


def _extended(path: Path, name: object) -> dict[str, Any]:
    if name is None:
        return {}
    if (known := str(name).strip().lower()) not in experiment_names():
        raise BadInput(f"{path}: extends: {name!r} is unknown.\n{choices(experiment_names())}")
    return _built_in(known)


def _by_key(table: dict[str, Any], kind: type[Strict], place: str) -> dict[str, Any]:
    """Before the file is laid over a built-in one, whose keys it must replace."""
    try:
        return kind.by_key(table)
    except ValueError as error:
        raise BadInput(f"{place}: {str(error).rstrip('.')}.") from None


def _explain(error: ValidationError, inherited_steps: int) -> str:
    keys, cause = first_fault(error)
    if keys == ["steps"] and error.errors()[0]["type"] != "too_long":
        return "it has no steps.\nStart each with [[steps]], and give it a name and tunings."
    words = [key for key in keys if isinstance(key, str)]
    if keys[:1] == ["steps"] and len(keys) > 1:
        words[0] = f"step {int(keys[1]) + 1 - inherited_steps}"
    return "".join(f"{word}: " for word in words) + cause


def _check_settings(path: Path, experiment: Experiment, servers: Sequence[str]) -> None:
    """The agent knows the tunings and the options, and checks them without touching a host."""
    own = OWN_SERVER if experiment.protocol == "http" else built_in_for(experiment.protocol)[0]
    try:
        is_every = experiment.server == model.EVERY_SERVER
        recipe = load_recipe(own if is_every else experiment.server)
        experiment.check_protocol(recipe)
    except BadInput as error:
        raise BadInput(f"{path}: server: {error}") from None
    changes = {
        "common": model.Change(tunings=experiment.common),
        "client_tunings": model.Change(tunings=experiment.client_tunings),
        "baseline": experiment.baseline,
        **{f"step {step.name}": step for step in experiment.steps},
        **{
            f"sweep: bodies: {size}": model.Change(options={"body": str(size)})
            for size in (experiment.sweep.bodies if experiment.sweep else ())
        },
    }
    # A step for ours is no mistake: it is not applied to a server that lacks its option.
    options = _options_of([load_recipe(own), recipe])
    asked = [pair for change in changes.values() for pair in change.options.items()]
    # A run may be resumed away from its lab.toml, so that is read only when it is needed.
    if any(value not in options.get(name, {}) for name, value in asked):
        options = _options_of([load_recipe(own), recipe, *map(load_recipe, servers)])
    request = {
        "recipe": recipe.model_dump() | {"options": options, "run": "{workers}"},
        "changes": {
            place: {"tunings": change.tunings, "options": change.options}
            for place, change in changes.items()
        },
    }
    for place, fault in ask_local_agent("check", request).items():
        raise BadInput(f"{path}: {place}: {fault}.")


def _options_of(recipes: Sequence[Recipe]) -> dict[str, dict[str, str]]:
    options: dict[str, dict[str, str]] = {}
    for recipe in recipes:
        for name, values in recipe.options.items():
            options[name] = options.get(name, {}) | values
    return options
