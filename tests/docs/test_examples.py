"""The docs' TOML and Python are taken as they stand."""

import re
import runpy
import shutil
import tomllib
from pathlib import Path
from unittest.mock import patch

import pytest

from agent import tunings
from agent.converge import converge
from benchlab import cli
from benchlab.designs import DESIGNS
from benchlab.experiments import load_experiment
from benchlab.findings.rules import RULES
from benchlab.model.metrics import METRICS
from benchlab.paths import PROJECT
from benchlab.servers import load_recipe
from benchlab.servers.recipe import WrittenRecipe
from benchlab.settings import load_settings
from tests.benchlab.made_up import answers
from tests.benchlab.stored import FORMAT_1
from tests.docs.pages import PAGES, blocks, text_of
from tests.userdata.agent.fake_host import FakeHost

pytest_plugins = ["tests.fake_aws.fixtures", "tests.benchlab.runner.rented"]
EXAMPLES = {
    f"{page}:{number}": block
    for page in PAGES
    for number, block in enumerate(blocks(text_of(page), "toml"), 1)
}


def run_examples(word):
    """Return the names that the architecture's examples with this word define."""
    names = {}
    for source in blocks(text_of("docs/architecture.md"), "python"):
        if word in source:
            exec(source, names)
    return names


@pytest.fixture
def registries():
    """Take back what an example declares."""
    with patch.dict(DESIGNS), patch.dict(METRICS), patch.dict(RULES):
        yield


@pytest.fixture(scope="module")
def generator():
    return runpy.run_path(str(PROJECT / "scripts/update-tunings-doc"))


@pytest.mark.parametrize("text", EXAMPLES.values(), ids=EXAMPLES)
def test_a_toml_example_loads(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = tomllib.loads(text)
    if table.keys() & {"steps", "extends"}:
        (tmp_path / "own.toml").write_text(text)
        load_experiment("own.toml")
    elif "run" in table:
        WrittenRecipe.model_validate(table)
    else:
        (tmp_path / "lab.toml").write_text(text)
        load_settings()
        for name, server in table.get("servers", {}).items():
            if "source" in server:
                (tmp_path / server["source"]).mkdir()
                (tmp_path / server["source"] / "Makefile").touch()
                load_recipe(name)
            else:  # Finding an image would ask this machine's Docker.
                WrittenRecipe.model_validate(server)


def test_the_tunings_page_is_current(generator):
    assert text_of("docs/tunings.md") == generator["current_page"](), "scripts/update-tunings-doc"


def test_a_tuning_with_no_risk_or_undo_is_refused(generator):
    class Careless(tunings.base.Switch):
        """Does something."""

        name = "careless"

    with pytest.raises(SystemExit, match="careless has no risk or undo"):
        generator["reference"]([Careless])


def test_the_example_of_a_tuning_is_set_restored_and_documented(generator, tmp_path, monkeypatch):
    kind = run_examples("TransmitQueueLength")["TransmitQueueLength"]
    monkeypatch.setitem(tunings.all_tunings(), kind.name, kind)
    host = FakeHost(tmp_path)
    host.claim("server", "")
    path = f"{kind(host, kind.name).nic.folder}/tx_queue_len"
    host.put(path, "1000")

    assert [each.status for each in converge(host, {kind.name: 5000})] == ["applied"]
    assert host.read(path) == "5000"
    assert [each.status for each in converge(host, {})] == ["restored"]
    assert host.read(path) == "1000"
    assert f"| {kind.risk} | {kind.undo} |" in generator["current_page"]()


@pytest.mark.usefixtures("registries")
def test_the_example_of_a_design_runs_to_a_verdict_and_a_plot(benchlab, rented, monkeypatch):
    def play(request, **_):
        rented.asked.get(timeout=10)
        rate = {16: 1e5, 256: 3e5, 4096: 2e5}[request.load.connections]
        return answers(rate * rented.dice.gauss(1, 0.001))

    rented.client.play = play
    monkeypatch.setattr(cli.app, "registered_commands", [*cli.app.registered_commands])
    cli.app.command("connections")(run_examples("Connections")["connections_command"])

    done = benchlab("connections")

    assert done.status == 0, done.err
    assert re.search(r" with 256 connections: \+(199|200)\.\d% ", " ".join(done.out.split()))
    (folder,) = Path("runs").iterdir()
    assert 'class="plot"' in (folder / "report.html").read_text()
    assert "already complete" in benchlab("run", "--resume", folder).err


@pytest.mark.usefixtures("registries")
def test_the_example_of_a_metric_reaches_a_stored_run(benchlab):
    run_examples("Metric(")
    folder = shutil.copytree(FORMAT_1, "run")

    data = benchlab("report", folder, "--json").data

    first = data["trials"][0]
    switches = first["counters"]["server"]["context_switches_per_second"]
    assert first["switches_per_request"] == switches / first["requests_per_second"]
    assert data["configurations"][0]["switches_per_request"] > 0
    assert "Switches/req" in benchlab("report", folder).out
    assert "switches_per_request" in benchlab("report", folder, "--csv").out


@pytest.mark.usefixtures("registries")
def test_the_example_of_a_finding_reaches_a_stored_run(benchlab):
    run_examples("@rule")
    folder = shutil.copytree(FORMAT_1, "run")

    finding = benchlab("report", folder, "--json").data["trials"][0]["findings"][0]

    assert (finding["code"], finding["value"]) == ("long-tail", pytest.approx(16072 / 969))
    assert "the slowest reply took over 10 times as long" in benchlab("report", folder).out
