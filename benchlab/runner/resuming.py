"""Gives an unfinished run its private values back. Its folder has only their digests."""

from contextlib import chdir
from datetime import datetime
from pathlib import Path

from benchlab.errors import BadInput
from benchlab.experiments import experiment_names, load_experiment
from benchlab.model.plan import Variant
from benchlab.model.run import FORMAT, Manifest
from benchlab.redaction import without_secrets
from benchlab.servers import Recipe, load_recipe
from benchlab.servers.revisions import Repository
from benchlab.servers.source import files_to_send
from benchlab.settings.loading import FILE_NAME

CHANGES = {"digest": "source", "script_text": "script", "script_digest": "script's data"}
MOST_NAMED = 5
MAY_DIFFER = ("description", "source", "script")


def with_private_values(stored: Manifest, source: str) -> Manifest:
    """Read the experiment and the recipes again, and refuse them if they have changed."""
    if stored.format != FORMAT:
        raise BadInput(
            "An earlier release began this run, and new trials would not compare with its own.\n"
            "benchlab report shows what it has. Start a new run for the rest."
        )
    if source.strip().lower() not in experiment_names():
        if not Path(source).exists():
            raise BadInput(f"The experiment {source} is not there.\nGive its path before --resume.")
        source = str(Path(source).absolute())
    began_in = Path(stored.working_folder)
    began = datetime.fromisoformat(stored.started)
    with chdir(began_in if (began_in / FILE_NAME).exists() else "."):
        now = load_experiment(source, stored.server_names).for_server(stored.experiment.server)
        # A copy of the file may have another name.
        written = now.model_dump(exclude={"name"})
        if without_secrets(written) != stored.experiment.model_dump(exclude={"name"}):
            raise BadInput(
                f"{source} is not the experiment that the run began with: it has changed.\n"
                "Put it back as run.json has it, or start a new run."
            )
        recipes = {
            (each.server, each.recipe.digest): _unchanged(each, began) for each in stored.builds
        }
    variants = []
    for each in stored.variants:
        load = each.load.model_copy(update={"headers": now.load.headers})
        variants.append(each.having(recipe=recipes[each.server, each.recipe.digest], load=load))
    return stored.having(variants=variants)


def _unchanged(variant: Variant, began: datetime) -> Recipe:
    stored, recipe = variant.recipe, load_recipe(variant.server)
    if (revision := variant.revision) and not revision.has_changes:
        repository = Repository.of(recipe)
        recipe = repository.recipe_at(recipe, repository.commit_of(revision.commit), revision.label)
    if recipe.image_from == "registry":  # The host keeps the image that it pulled for this run.
        recipe = recipe.model_copy(update={"digest": stored.digest})
    then = stored.model_dump()
    now = without_secrets({"recipe": recipe.model_dump()})["recipe"]
    for key in now:
        if now[key] != then[key] and key not in MAY_DIFFER:
            newer = _newer_files(recipe, began) if key == "digest" else ""
            raise BadInput(
                f"The {CHANGES.get(key, key)} of {recipe.name} has changed since the run began."
                f"{newer}\nPut it back, or start a new run."
            )
    return recipe


def _newer_files(recipe: Recipe, began: datetime) -> str:
    files = files_to_send(Path(recipe.source).resolve()) if recipe.source else []
    newer = [path.name for path in files if path.lstat().st_mtime > began.timestamp()]
    return f" Written since then: {', '.join(newer[:MOST_NAMED])}." if newer else ""
