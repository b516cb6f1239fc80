"""Gets a server onto a running lab, unless it is there, and sees that it answers."""

from collections.abc import Iterable

from benchlab.agents import Agent, LeaseHolder
from benchlab.calls import BuildServer, HasServer, Started
from benchlab.errors import BadInput, BuildFailed, ServerFailed
from benchlab.seam import Progress
from benchlab.servers.image import image_archive
from benchlab.servers.recipe import Recipe

BUILD_SECONDS = 3600


def deliver(
    recipe: Recipe, name: str, builder: Agent, holder: LeaseHolder | None, progress: Progress
) -> None:
    """The build ends when `holder` gives the host up. With none, it ends with this program."""
    if recipe.digest is None or builder.call(HasServer(recipe=recipe)).built:
        return
    archive = image_archive(recipe) if recipe.image else recipe.source_archive
    if archive is None:
        raise BadInput(
            f"The image of {recipe.name} has changed since the run began.\n"
            "Put it back, or start a new run."
        )
    doing = {"registry": "Pulling", None: "Building"}.get(recipe.image_from, "Loading")
    progress(f"{doing} {name} on {builder.host.name}")
    builder.host.put(f"{builder.home}/{recipe.name}-{recipe.digest}.tar.gz", archive)
    check_answer(name, builder.call(BuildServer(recipe=recipe), holder, BUILD_SECONDS), BuildFailed)


def deliver_script(recipe: Recipe, clients: Iterable[Agent]) -> None:
    if recipe.script_archive:
        for client in clients:
            client.host.put(f"{client.home}/{recipe.name}.script.tar.gz", recipe.script_archive)


def check_answer(name: str, answer: Started, kind: type[ServerFailed] = ServerFailed) -> None:
    if answer.failure:
        raise kind(f"{name}: {answer.failure}.", answer.last_lines, answer.wrong_body)
