"""What a run was made on and with, and whether two runs had the same task."""

import re
from collections.abc import Iterable, Sequence

from benchlab.agents import Json
from benchlab.report.trials import flattened
from benchlab.run.parts import part_of

# Any of these could cause a difference that the sides would get the credit for.
TASK = {
    "lab": "labs",
    "region": "regions",
    "placement_group": "placements",
    "load": "loads",
    "duration_seconds": "lengths of trial",
    "clients": "numbers of clients",
    "client_type": "clients",
    "client.cpus": "clients",
    "client_tunings": "clients",
    "baseline": "baselines",
    "common": "baselines",
    "chosen_steps": "steps",
    "steps": "steps",
    "ablate": "steps",
    "server.source": "versions of benchlab",
}
ARCHITECTURE = re.compile(r"[.-](x86_64|aarch64|amd64|arm64)$")


def by_server(about: Json) -> dict[str, Json]:
    if "servers" not in about:
        return {about["experiment"]["server"]: about}
    return {name: part_of(about, [], name)[0] for name in about["servers"]}


def circumstances(about: Json) -> dict[str, object]:
    experiment, rental = about["experiment"], about["lab"]["rental"] or {}
    parts = by_server(about)
    not_applied: dict[str, list[str]] = {}
    for each in (each for part in parts.values() for each in part["comparisons"]):
        not_applied[each["name"]] = [*not_applied.get(each["name"], []), *each["unsupported"]]
    found = {
        "lab": about["lab"]["kind"],
        **{key: rental.get(key) for key in ("region", "server_type", "client_type")},
        # A run that does not record it is from when every rented lab had one.
        "placement_group": rental.get("placement_group", True) if rental else None,
        "experiment": experiment["name"],
        "program": list(parts),
        "recipe": {name: _program(part) for name, part in parts.items()},
        "load": experiment["load"],
        "metric": about["metric"],
        **{
            key: about[key]
            for key in ("baseline", "chosen_steps", "ablate", "rounds", "duration_seconds")
        },
        "common": experiment["common"],
        "steps": {
            step["name"]: step["tunings"] | step["options"]
            for step in [experiment["baseline"] | {"name": "baseline"}, *experiment["steps"]]
            if step["name"] in ("baseline", *about["chosen_steps"])
        },
        "not_applied": {k: list(dict.fromkeys(v)) for k, v in not_applied.items() if v},
        "client_tunings": about["client"]["tunings"],
        "clients": len(about["hosts"]) - 1,
        **{role: about["hosts"][role] for role in ("server", "client")},
    }
    return dict(flattened(found))


def differences(abouts: Sequence[Json]) -> dict[str, list[object]]:
    described = list(map(circumstances, abouts))
    keys = dict.fromkeys(key for each in described for key in each)
    values = {key: [each.get(key) for each in described] for key in keys}
    return {key: each for key, each in values.items() if len(set(each)) > 1}


def unlike_tasks(abouts: Sequence[Json]) -> list[str]:
    """What the runs do not share, and would have to."""
    differing = differences(abouts)
    found = [
        noun
        for fact, noun in TASK.items()
        if any(key == fact or key.startswith(f"{fact}.") for key in differing)
    ]
    # One instance type can come with several models of CPU, which is part of its luck.
    if "client.cpu_model" in differing and not abouts[0]["lab"]["rental"]:
        found.append("clients")
    return list(dict.fromkeys(found))


def machine_of(about: Json) -> str:
    host, rental = about["hosts"]["server"], about["lab"]["rental"]
    kind = rental["server_type"] if rental else host["cpu_model"] or host["architecture"]
    return f"{kind} with {host['cpus']} CPUs on {len(host['cores'])} cores"


def kernel_of(about: Json, role: str = "server") -> str:
    """The same for one kernel built for two architectures, and across an OS's point releases."""
    host = about["hosts"][role]
    system = re.sub(r"(\d+)\.[\d.]+", r"\1", host["os"])
    return f"Linux {ARCHITECTURE.sub('', host['kernel'])} on {system}"


def caution_on_clients(abouts: Iterable[Json]) -> str:
    """The settings that choose the server's kernel choose the clients' too."""
    kernels = {kernel_of(about, "client") for about in abouts}
    said = " The clients' kernels differ too, so a verdict is on both hosts, not the server alone."
    return said if len(kernels) > 1 else ""


def is_one_program(parts: Sequence[Json]) -> bool:
    """Whether these runs of a server built it from the same source, and asked it the same."""
    recipes = [part["configurations"][0]["recipe"] for part in parts]
    if any(_as_written(each) != _as_written(recipes[0]) for each in recipes):
        return False
    if recipes[0].get("image_from") == "registry":
        return "@sha256:" in recipes[0]["image"]  # A tag can move between launches.
    # An image is for one architecture, whereas source is for all.
    builds = {
        (
            bool(recipe.get("image")) and part["hosts"]["server"]["architecture"],
            recipe.get("digest"),
        )
        for part, recipe in zip(parts, recipes, strict=True)
    }
    return len(builds) == len(dict(builds))


def _program(part: Json) -> Json:
    """What was built and how it was run and asked. A pulled image has a new digest in each run."""
    recipe = part["configurations"][0]["recipe"]
    source = None if recipe.get("image_from") == "registry" else recipe.get("digest")
    return _as_written(recipe) | {"source": source}


def _as_written(recipe: Json) -> Json:
    """Return the recipe without machine-specific paths."""
    is_file = recipe.get("image_from") == "file"
    aside = ("description", "digest", "source", "script", *["image"] * is_file)
    return {key: value for key, value in recipe.items() if key not in aside and value}
