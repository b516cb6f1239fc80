"""Takes a server's source from a git revision. The user's files and index are never written."""

import os
import subprocess
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from benchlab.errors import BadInput, NoSuchRevision, NotARepository
from benchlab.servers.git_listing import OF_ANOTHER_REPOSITORY, repository_around
from benchlab.servers.recipe import Recipe
from benchlab.servers.source import digest_of, pack_source
from benchlab.settings.loading import FILE_NAME, server_tables

SUBMODULE = "160000"
# Each of these would leave files out, or write to the repository.
PLAIN = ("sparseCheckout=false", "splitIndex=false", "fsmonitor=false", f"hooksPath={os.devnull}")


@dataclass(frozen=True)
class Repository:
    top: Path

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        if not (recipe.source and Path(recipe.source).is_absolute()):
            raise BadInput(
                f"{recipe.name} has no source of yours to take revisions of.\n"
                f'Give a server in {FILE_NAME} that has a line like source = ".".'
            )
        if not (top := repository_around(Path(recipe.source))):
            raise NotARepository(
                f"{recipe.source} is not in a git repository, so it has no revisions.\n"
                "Run this in a clone of the server's repository."
            )
        repository = cls(top)
        if (done := repository._git("rev-parse", "--git-dir")).returncode:
            raise NotARepository(f"git cannot open {top}: {done.stderr.strip()}")
        return repository

    def commit_of(self, name: str) -> str:
        if commit := self._commit_or_none(name):
            return commit
        if self._commit_or_none(f"origin/{name}"):
            remedy = f"This clone has it only as origin/{name}. Give that."
        elif self._git("rev-parse", "--is-shallow-repository").stdout.strip() == "true":
            remedy = "This clone is shallow. Fetch it, or in GitHub Actions set fetch-depth: 0."
        else:
            remedy = "Give a branch, a tag or a commit. git branch --all lists the branches."
        if ".." in name:
            remedy = "Give the two revisions with a space between them, not as a range."
        raise NoSuchRevision(f"{self.top} has no revision {name!r}.\n{remedy}")

    def recipe_at(self, recipe: Recipe, commit: str, name: str) -> Recipe:
        """Return the recipe with the source of that commit. `name` is what messages call it."""
        inner = Path(str(recipe.source)).relative_to(self.top)
        # As in the working tree, the lab's settings are no part of the source.
        settings = Path.cwd().resolve() / FILE_NAME
        with tempfile.TemporaryDirectory() as scratch:
            tree = Path(scratch, "tree").resolve()
            exported = self._export(commit, inner, tree)
            files = [tree / path for path in exported if self.top / path != settings]
            if not files:
                raise NoSuchRevision(
                    f"{name} has no files in {inner}, the source of {recipe.name}.\n"
                    "Give a revision that has the server."
                )
            archive = pack_source(tree / inner, only=lambda path: False, also=files)
        found = {"digest": digest_of(recipe, archive), "source_archive": archive}
        return recipe.model_copy(update=found)

    def has_changes(self, recipe: Recipe, commit: str) -> bool:
        """Whether the recipe's own source differs from that of the commit."""
        with suppress(BadInput):
            return self.recipe_at(recipe, commit, commit).digest != recipe.digest
        return True

    def has_commits_missing_from(self, commit: str, other: str) -> bool:
        return self._git("merge-base", "--is-ancestor", commit, other).returncode == 1

    def has_another_recipe_at(self, recipe: Recipe, commit: str) -> bool:
        settings = Path.cwd().resolve() / FILE_NAME
        if not settings.is_relative_to(self.top):
            return False
        then = self._git(
            "cat-file", "blob", f"{commit}:{settings.relative_to(self.top).as_posix()}"
        )
        with suppress(tomllib.TOMLDecodeError, LookupError, TypeError):
            table = tomllib.loads(then.stdout.removeprefix("\ufeff"))["servers"][recipe.name]
            return bool(table != server_tables()[recipe.name])
        return False

    def _commit_or_none(self, name: str) -> str | None:
        # In two steps, since a name such as :/fix would take the suffix as part of its pattern.
        for suffix in ("", "^{commit}"):
            found = self._git("rev-parse", "--verify", "--quiet", "--end-of-options", name + suffix)
            if not (name := found.stdout.strip()).isalnum():
                return None
        return name

    def _export(self, commit: str, inner: Path, tree: Path) -> Iterator[Path]:
        """Write the commit's files below `inner` into the tree, and yield their paths."""
        with tempfile.TemporaryDirectory() as scratch:
            index = Path(scratch, "index")
            self._run("read-tree", commit, index=index)
            listing = self._run("ls-files", "--stage", "-z", "--", inner.as_posix(), index=index)
            entries = [
                (line.split()[:2], line.partition("\t")[2]) for line in listing.split("\0")[:-1]
            ]
            files = [path for (mode, _), path in entries if mode != SUBMODULE]
            written = ("checkout-index", "-z", "--stdin", f"--prefix={tree.as_posix()}/")
            self._run(*written, index=index, stdin="".join(f"{path}\0" for path in files))
        yield from map(Path, files)
        for (mode, own_commit), path in entries:
            if mode == SUBMODULE:
                submodule = Repository(self.top / path)
                if not (
                    (submodule.top / ".git").exists() and submodule._commit_or_none(own_commit)
                ):
                    raise NoSuchRevision(
                        f"The submodule {path} lacks the commit {own_commit[:10]}.\n"
                        "Run git submodule update --init, and git fetch inside it."
                    )
                yield from (
                    path / each for each in submodule._export(own_commit, Path(), tree / path)
                )

    def _run(self, *arguments: str, index: Path, stdin: str = "") -> str:
        done = self._git(*arguments, index=index, stdin=stdin)
        if done.returncode:
            raise NoSuchRevision(
                f"git could not read a revision of {self.top}: {done.stderr.strip()}"
            )
        return done.stdout

    def _git(
        self, *arguments: str, index: Path | None = None, stdin: str = ""
    ) -> subprocess.CompletedProcess[str]:
        environment = {k: v for k, v in os.environ.items() if k not in OF_ANOTHER_REPOSITORY}
        environment |= {"GIT_INDEX_FILE": str(index)} if index else {}
        settings = (word for each in PLAIN for word in ("-c", f"core.{each}"))
        return subprocess.run(
            ["git", "--literal-pathspecs", *settings, *arguments],
            cwd=self.top,
            env=environment,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
        )
