"""What a run was made on and with, and whether two runs had the same task."""

import re
from collections.abc import Iterator, Mapping, Sequence

from benchlab.model.plan import BASELINE
from benchlab.model.run import Manifest
from benchlab.servers import Recipe

# Any of these could cause a difference that the sides would get the credit for.
TASK = {
    "labs": ("lab",),
    "regions": ("region",),
    "placements": ("placement_group",),
    "loads": ("load", "p99_limit_us", "fixed_rate"),
    "methods": ("slices", "own_cpus"),
    "lengths of trial": ("duration_seconds",),
    "numbers of clients": ("clients",),
    "clients": ("client_type", "client.cpus", "client_tunings"),
    "baselines": ("baseline", "common"),
    "steps": ("chosen_steps", "steps", "ablate"),
    "versions of benchlab": ("server.source",),
}
ARCHITECTURE = re.compile(r"[.-](x86_64|aarch64|amd64|arm64)$")


def flattened(table: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, "; ".join(map(str, value)) if isinstance(value, list) else value


def circumstances(run: Manifest) -> dict[str, object]:
    experiment, rented = run.experiment, ("region", "server_type", "client_type", "placement_group")
    steps = {BASELINE: experiment.baseline} | {step.name: step for step in experiment.steps}
    not_applied: dict[str, dict[str, str]] = {}
    for each in run.contrasts:
        not_applied.setdefault(each.name, {}).update(each.unsupported)
    found = {
        "lab": run.lab.kind,
        **(run.lab.rental.model_dump(include=set(rented)) if run.lab.rental else {}),
        "experiment": experiment.name,
        "program": list(run.recipes),
        "recipe": {name: _program(recipe) for name, recipe in run.recipes.items()},
        "load": experiment.load.model_dump(),
        "p99_limit_us": run.capacity and run.capacity.p99_us,
        "fixed_rate": run.fixed_rate,
        "slices": bool(run.slicing) or None,
        "own_cpus": run.cpus,
        **run.model_dump(
            include={"metric", "baseline", "chosen_steps", "rounds", "duration_seconds"}
        ),
        "ablate": run.takes_steps_out,
        "common": experiment.common,
        "steps": {k: steps[k].tunings | steps[k].options for k in (BASELINE, *run.chosen_steps)},
        "not_applied": {name: list(each) for name, each in not_applied.items() if each},
        "client_tunings": run.client.tunings,
        "clients": len(run.hosts) - 1,
        **{role: run.hosts[role].model_dump() for role in ("server", "client")},
    }
    return dict(flattened(found))


def differences(runs: Sequence[Manifest]) -> dict[str, list[object]]:
    described = list(map(circumstances, runs))
    values = {key: [each.get(key) for each in described] for facts in described for key in facts}
    return {key: each for key, each in values.items() if len(set(each)) > 1}


def unlike_tasks(runs: Sequence[Manifest]) -> list[str]:
    """Return what the runs do not share, and would have to."""
    differing = [f"{key}." for key in differences(runs)]
    # One instance type can come with several models of CPU, which is part of its luck.
    task = (
        TASK if runs[0].lab.rental else TASK | {"clients": (*TASK["clients"], "client.cpu_model")}
    )
    starts = {noun: tuple(f"{fact}." for fact in facts) for noun, facts in task.items()}
    return [noun for noun in task if any(key.startswith(starts[noun]) for key in differing)]


def machine_of(run: Manifest) -> str:
    host, rental = run.hosts["server"], run.lab.rental
    kind = rental.server_type if rental else host.cpu_model or host.architecture
    return f"{kind} with {host.cpus} CPUs on {len(host.cores)} cores"


def kernel_of(run: Manifest, role: str = "server") -> str:
    """It is the same for a kernel built for two architectures, and across point releases."""
    host = run.hosts[role]
    system = re.sub(r"(\d+)\.[\d.]+", r"\1", host.os)
    return f"Linux {ARCHITECTURE.sub('', host.kernel)} on {system}"


def is_one_program(server: str, runs: Sequence[Manifest]) -> bool:
    """Whether these runs built the server from the same source, and asked it the same."""
    found = [(run.recipes[server], run.hosts["server"]) for run in runs if server in run.recipes]
    first = found[0][0]
    if any(_as_written(recipe) != _as_written(first) for recipe, _ in found):
        return False
    if first.image_from == "registry":
        return "@sha256:" in str(first.image)  # A tag can move between launches.
    # An image is for one architecture, whereas source is for all.
    builds = {(recipe.image and host.architecture, recipe.digest) for recipe, host in found}
    return len(builds) == len(dict(builds))


def _program(recipe: Recipe) -> dict[str, object]:
    """Return what was built and how it was run. A pulled image has a new digest in each run."""
    return _as_written(recipe) | {
        "source": None if recipe.image_from == "registry" else recipe.digest
    }


def _as_written(recipe: Recipe) -> dict[str, object]:
    """Return the recipe without machine-specific paths."""
    aside = {"description", "digest", "source", "script"}
    aside |= {"image"} if recipe.image_from == "file" else set()
    return {key: value for key, value in recipe.model_dump(exclude=aside).items() if value}
