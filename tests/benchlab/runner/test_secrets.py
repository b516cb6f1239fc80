"""A run keeps digests of a recipe's values, and still notices when they change."""

import json

import pytest

from benchlab.errors import BadInput, HostUnreachable
from benchlab.experiments import load_experiment
from benchlab.model.run import Invocation
from benchlab.runner import hosts
from benchlab.runner.launch import measure
from benchlab.runner.resuming import with_private_values
from benchlab.store.folder import RunFolder
from tests.benchlab.made_up import make_plan
from tests.benchlab.runner.stand_ins import stand_in_lab

RECIPE = """
[servers.mine]
source = "src"
build = "NPM_TOKEN=hush-1 make"
run = "API_TOKEN=hush-2 ./server {port} {mode}"
path = "/?key=hush-3"
headers = ["Authorization: Bearer hush-4", "Accept: text/html"]
body = "hush-5"
expect = "hush-6"
script = "load/main.lua"
options.mode = { plain = "", keyed = "--key hush-7" }
"""
FILES = {
    "lab.toml": RECIPE,
    "src/main.c": "int main;",
    "load/main.lua": "token = 'hush-8'",
    "load/paths.txt": "/a",
}


@pytest.fixture
def unfinished(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    lab, agents = stand_in_lab(monkeypatch)
    monkeypatch.setattr(hosts.Hosts, "install", lambda self, plan: None)
    agents["server"].faults["trial"] = HostUnreachable("it is gone")
    plan = make_plan(load_experiment("http").for_server("mine"), steps=["noqueue"])
    folder = RunFolder(tmp_path / "out")
    with pytest.raises(HostUnreachable):
        measure(lab, plan, folder, Invocation(working_folder=str(tmp_path)), print)
    return folder


def test_the_folder_has_names_and_no_values(unfinished):
    text = (unfinished.path / "run.json").read_text()
    assert "hush" not in text
    headers = json.loads(text)["configurations"][0]["recipe"]["headers"]
    assert (headers[0].partition("<")[0], headers[1]) == ("Authorization: ", "Accept: text/html")


def test_a_resumed_run_has_the_real_values_from_wherever_it_is_started(unfinished, monkeypatch):
    monkeypatch.chdir("/")
    plan = with_private_values(unfinished.read().manifest, "http")
    assert {each.recipe.path for each in plan.variants} == {"/?key=hush-3"}


def test_a_file_that_stops_it_is_named(unfinished, tmp_path):
    (tmp_path / "src/out.txt").write_text("from tee")
    with pytest.raises(BadInput, match=r"Written since then: .*out\.txt"):
        with_private_values(unfinished.read().manifest, "http")


def test_a_log_file_in_the_source_does_not_stop_it(unfinished, tmp_path):
    (tmp_path / "src/server.log").write_text("started")
    assert with_private_values(unfinished.read().manifest, "http").recipes.keys() == {"mine"}


@pytest.mark.parametrize(
    ("name", "old", "what"),
    [
        ("src/main.c", "main", "source"),
        ("load/main.lua", "hush", "script"),
        ("load/paths.txt", "a", "script's data"),
        ("lab.toml", "hush-2", "run"),
        ("lab.toml", "hush-4", "headers"),
    ],
)
def test_it_does_not_resume_after_a_change(unfinished, tmp_path, name, old, what):
    (tmp_path / name).write_text(FILES[name].replace(old, "other"))
    with pytest.raises(BadInput, match=f"The {what} of mine has changed"):
        with_private_values(unfinished.read().manifest, "http")
