"""From lab.toml to a recipe, its source and its plan."""

import io
import os
import subprocess
import tarfile

import pytest

from benchlab.errors import BadInput
from benchlab.experiments import Experiment, load_experiment
from benchlab.servers import load_recipe
from benchlab.servers.image import image_archive
from benchlab.settings import load_settings
from tests.benchlab.made_up import make_plan

MINE = '[servers.mine]\nsource = "src"\nrun = "./go {port}"\n'
BOXED = '[servers.mine]\nimage = "app.tar"\n'


def sent():
    with tarfile.open(fileobj=io.BytesIO(load_recipe("mine").source_archive)) as tar:
        return {member.name: member for member in tar}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[servers.mine]", "it has no run"),
        ("[servers.other]\nrun = 'x'", "no server 'mine'"),
        ("[servers.mine]\nrun = 'x'\n[servers.tserve]\nrun = 'x'", "already a server"),
        ("[server.mine]\nrun = 'x'", r"\[server\] is unknown.\nA server's table is \[servers"),
        ("[servers]\nrun = 'x'", r"like \[servers.mine\]"),
        ("[servers.mine]\nrun = 'x {prot}'", "Did you mean .?port"),
        (MINE + "biuld = 'make'", "'biuld' is unknown. Did you mean .?build"),
        (MINE + "ttl = '2h'", "ttl is a setting of the lab"),
        (MINE + "path = 'json'", "Start it with /"),
        (MINE + "headers = ['nonsense']", "not a header"),
        (MINE + "headers.Since = 2026-01-02T03:04:05Z", "Since is not text. Put its value in"),
        (MINE + "packages = ['--purge']", "not a package's name"),
        (MINE + "script = 'gone.lua'", "script: gone.lua: No such file"),
        (MINE + "options.engine = { a = '' }", r"Put \{engine\} in it"),
        (MINE + "user = 'root'", "only for an image"),
        (MINE + "image = 'app'", "both image and source"),
        (MINE.replace("src", "gone"), "gone is not a folder"),
        (BOXED, "app.tar is not a file"),
        (BOXED.replace("app.tar", "--privileged"), "not an image"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(project, text, said):
    project({"lab.toml": text, "src/go": ""})
    with pytest.raises(BadInput, match=said):
        load_recipe("mine")


def test_a_request_and_its_commands_are_kept_as_typed(project):
    text = "\N{NO-BREAK SPACE}10\N{NO-BREAK SPACE}km\N{NO-BREAK SPACE}"
    keys = "".join(f"{key} = '{text}'\n" for key in ("run", "build", "expect"))
    table = f"[servers.mine]\n{keys}body = ' {text} '\nheaders = {{ A = '{text}', B = true }}"
    project({"lab.toml": table})
    recipe = load_recipe("mine")
    assert (recipe.run, recipe.build, recipe.expect) == (text, text, text)
    assert (recipe.body, recipe.headers) == (f" {text} ", [f"A: {text}", "B: true"])


def test_an_options_name_is_folded_as_an_experiments_is(project):
    table = "[servers.mine]\nrun = 'go {PORT} {ioMode} ${HOME}'\noptions.IO-Mode = { A = '-a' }"
    project({"lab.toml": table})
    recipe = load_recipe("mine")
    assert (recipe.run, recipe.options) == ("go {port} {io_mode} ${HOME}", {"io_mode": {"a": "-a"}})


def test_a_server_does_not_disturb_the_settings(project):
    project({"lab.toml": "preset = 'graviton'\n" + MINE})
    assert load_settings({}).server_type == "c6gn.xlarge"


@pytest.mark.parametrize("repository", [None, ".", "src"])
def test_what_git_ignores_and_run_folders_stay_behind(project, repository):
    files = {"go": "#!/bin/sh", "a b/é.c": "", ".gitignore": ".env\nout/", ".env": "", "out/x": ""}
    files |= {"runs/1/run.json": "", "runs/1/trials.jsonl": ""}
    project({"lab.toml": MINE} | {f"src/{name}": text for name, text in files.items()})
    if repository:
        subprocess.run(["git", "init", "-q", repository], check=True)
    assert sent().keys() == {".gitignore", "a b/é.c", "go"}
    assert (sent()["go"].mode, sent()["a b/é.c"].mode) == (0o755, 0o644)


def test_the_digest_follows_the_source_and_the_build_and_nothing_else(project):
    def digest(files):
        project(files)
        return load_recipe("mine").digest

    first = digest({"lab.toml": MINE, "src/go": "1"})
    os.utime("src/go", (1, 1))
    assert digest({"lab.toml": MINE + "path = '/other'"}) == first
    assert len({first, digest({"src/go": "2"}), digest({"lab.toml": MINE + "build = 'x'"})}) == 3


def test_a_large_folder_is_refused_with_its_largest_files(project):
    project({"lab.toml": MINE, "src/go": "", "src/data/big.db": ""})
    os.truncate("src/data/big.db", 101 * 2**20)
    with pytest.raises(BadInput, match=r"limit is 100 MiB.*largest: data/big.db \(101.0 MiB\)"):
        load_recipe("mine")


def test_a_link_may_not_leave_the_folder(project):
    folder = project({"lab.toml": MINE, "src/go": "", "secret": ""})
    (folder / "src/inside").symlink_to(folder / "src/go")
    assert sent()["inside"].linkname == "go"
    (folder / "src/outside").symlink_to("../secret")
    with pytest.raises(BadInput, match="outside the source folder"):
        load_recipe("mine")


def test_its_baseline_is_the_untouched_host_and_has_no_published_figure(project):
    project({"lab.toml": MINE, "src/go": ""})
    plan = make_plan(load_experiment("http").for_server("mine"))
    assert (plan.baseline, plan.variants[0].settings) == ("stock", {})
    assert {each.published for each in (plan.experiment.baseline, *plan.experiment.steps)} == {None}


def test_a_container_takes_dockers_side_of_a_step(project):
    project({"lab.toml": BOXED, "app.tar": "x"})
    plan = make_plan(load_experiment("http").for_server("mine"))
    options = {each.name: each.options for each in plan.variants}
    assert "docker_iptables" not in options["audit-seccomp"]
    assert options["netfilter"].items() >= {"seccomp": "off", "docker_iptables": "off"}.items()
    quiet = {"name": "quiet", "tunings": {"background-services": False}}
    plan = make_plan(Experiment(name="x", server="mine", steps=[quiet]))
    assert plan.variants[-1].options == {"docker_daemon": "stopped"}


def test_an_image_comes_from_this_machines_docker_or_else_a_registry(project, monkeypatch):
    docker = """#!/bin/sh
        case "$*" in *inspect*here) echo sha256:$(cat id) 5;; "save here") printf saved;;
        *) exit 1;; esac"""
    tables = "[servers.here]\nimage = 'here'\n[servers.far]\nimage = 'far:1'"
    folder = project({"lab.toml": tables, "bin/docker": docker, "id": "aa"})
    (folder / "bin/docker").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}/bin:{os.environ['PATH']}")

    here, far = load_recipe("here"), load_recipe("far")
    assert (here.image_from, image_archive(here)) == ("engine", b"saved")
    assert (far.image_from, image_archive(far)) == ("registry", b"")
    assert load_recipe("far").digest != far.digest
    project({"id": "rebuilt"})
    assert image_archive(here) is None


def test_lab_toml_is_no_part_of_the_source_beside_it(project):
    project({"lab.toml": MINE.replace("src", "."), "go": ""})
    assert sent().keys() == {"go"}
