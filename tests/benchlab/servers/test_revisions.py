"""The source that each side of a diff gets."""

import io
import tarfile

import pytest

from benchlab.designs.diff import Diff
from benchlab.errors import NoSuchRevision
from benchlab.experiments import load_experiment
from tests.benchlab.servers.repositories import commit, git, snapshot

TABLE = '[servers.api]\nsource = "my src"\nrun = "./api {port}"\n'


def between(base, head=None):
    return Diff.between(Diff.plan_for(load_experiment("http"), ["api"], steps=[]), base, head)


def sources(plan):
    def files(recipe):
        with tarfile.open(fileobj=io.BytesIO(recipe.source_archive)) as archive:
            return {e.name: archive.extractfile(e).read().decode() for e in archive if e.isfile()}

    return [files(each.recipe) for each in plan.variants[:2]]


@pytest.fixture
def folder(project):
    folder = project({"lab.toml": TABLE, "my src/main": "old", "my src/gone": "", "other": ""})
    commit(folder)
    return folder


def test_the_head_is_the_working_tree_and_no_file_of_the_users_changes(project, folder):
    project({"my src/main": "staged"})
    git(folder, "add", ".")
    project({"my src/main": "new", "my src/né w": "untracked"})
    (folder / "my src/gone").unlink()
    before = snapshot(folder)

    plan = between("main")

    assert sources(plan) == [{"main": "old", "gone": ""}, {"main": "new", "né w": "untracked"}]
    assert [each.revision.has_changes for each in plan.variants[:2]] == [False, True]
    assert snapshot(folder) == before


def test_a_commit_has_the_digest_of_its_clean_checkout_so_that_its_build_is_kept(folder):
    plan = between("main")
    assert plan.variants[0].recipe.digest == plan.variants[1].recipe.digest
    assert plan.remarks == ["The two sides have the same source, so any difference is noise."]


def test_two_revisions_ignore_the_working_tree_and_are_recorded(project, folder):
    old = git(folder, "rev-parse", "HEAD")
    git(folder, "tag", "--annotate", "--message=A release", "v1")
    new = commit(project({"my src/main": "new", ".gitattributes": "* export-ignore"}))
    project({"my src/main": "unsaved"})

    plan = between("v1", "main")

    assert [each["main"] for each in sources(plan)] == ["old", "new"]
    assert [each.revision.commit for each in plan.variants[:2]] == [old, new]


def test_a_submodule_is_taken_at_the_commit_that_the_revision_names(project, folder, tmp_path):
    (library := tmp_path / "library").mkdir()
    (library / "code").write_text("old")
    commit(library)
    git(folder, "submodule", "add", library, "my src/library")
    commit(folder)
    commit(project({"my src/library/code": "new"}) / "my src/library")

    assert [each["library/code"] for each in sources(between("main"))] == ["old", "new"]


def test_a_base_that_has_moved_on_and_another_recipe_are_remarked_on(project, folder):
    git(folder, "branch", "mine")
    commit(project({"my src/main": "theirs", "lab.toml": TABLE.replace("./api", "GOGC=1 ./api")}))
    git(folder, "switch", "mine")

    ahead, recipe = between("main").remarks
    assert ahead.startswith("main has commits that the head lacks")
    assert recipe.startswith("lab.toml has another recipe in main")


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("mian", "git branch --all"),
        ("--output=x", "git branch --all"),
        ("main..HEAD", "not as a range"),
        ("main:other", "Give a branch"),
        ("theirs", "only as origin/theirs"),
    ],
)
def test_a_revision_that_is_not_there_gets_its_remedy(folder, name, remedy):
    git(folder, "update-ref", "refs/remotes/origin/theirs", "HEAD")
    with pytest.raises(NoSuchRevision, match=remedy):
        between(name)
