"""What holds for every folder in userdata/servers, without building it."""

import io
import re
import shutil
import tarfile
from pathlib import Path

import pytest

from benchlab.experiments import load_experiment
from benchlab.servers import OWN_SERVER, describe_servers, load_recipe, loading
from tests.benchlab.made_up import make_plan

NAMES = loading.built_in_for("http")
FROM_SOURCE = [name for name in NAMES if name != OWN_SERVER]
LOCKS = {
    "Cargo.toml": "Cargo.lock",
    "go.mod": "go.sum",
    "package.json": "package-lock.json",
    "pom.xml": "jars.sha256",
    "requirements.in": "requirements.txt",
}
# Cargo's name for the default registry, whichever mirror serves it. Nothing is fetched from there.
CRATES_IO = "registry+https://github.com/rust-lang/crates.io-index"


def sent(name):
    """The files that reach a host."""
    with tarfile.open(fileobj=io.BytesIO(load_recipe(name).source_archive)) as tar:
        return {member.name: tar.extractfile(member).read().decode() for member in tar}


@pytest.mark.parametrize("name", NAMES)
def test_each_does_the_same_job_on_every_cpu(name):
    recipe = load_recipe(name)
    assert (recipe.path, recipe.expect) == ("/json", '{"message":"Hello, World!"}')
    assert "{workers}" in recipe.run
    assert recipe.description


@pytest.mark.parametrize("name", FROM_SOURCE)
def test_dependencies_are_locked_and_name_no_host(name):
    files = sent(name)
    assert "recipe.toml" in files
    for manifest in LOCKS.keys() & files.keys():
        text = files[manifest] + files[LOCKS[manifest]].replace(CRATES_IO, "")
        assert not re.findall(r"\S*://\S*|--(?:extra-)?index-url|--find-links", text)


def test_another_server_needs_only_its_folder(tmp_path, monkeypatch):
    folder = Path(shutil.copytree(loading.BUILT_IN, tmp_path / "servers")) / "thirteenth"
    folder.mkdir()
    (folder / "recipe.toml").write_text('description = "New"\nsource = "."\nrun = "./go {port}"')
    (folder / "go").write_text("#!/bin/sh\n")
    monkeypatch.setattr(loading, "BUILT_IN", folder.parent)
    monkeypatch.chdir(tmp_path)

    assert describe_servers().keys() >= {*NAMES, "thirteenth"}
    plan = make_plan(load_experiment("http").for_server("thirteenth"))
    assert {each.recipe.run for each in plan.variants} == {"./go {port}"}
    assert sent("thirteenth").keys() == {"recipe.toml", "go"}
