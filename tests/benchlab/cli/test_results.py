"""benchlab report and compare, on the stored runs."""

import csv
import html
import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from benchlab.model.readings import percentile
from benchlab.runner.launch import is_finished
from benchlab.store.folder import RunFolder
from tests.benchlab.stored import EVERY_RUN, FORMAT_1, FORMAT_2, FORMAT_3, copy_of_run

pytest_plugins = ["tests.fake_aws.fixtures"]


def assert_holds(now, then, key=""):
    """Keys may be added, and sentences reworded."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value, key)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair, key)
    elif not (isinstance(then, str) and " " in then):
        assert now == pytest.approx(then), key


@pytest.mark.parametrize("stored", EVERY_RUN, ids=lambda path: path.name)
def test_a_stored_run_opens_whole_with_the_results_that_it_had(benchlab, tmp_path, stored):
    folder = shutil.copytree(stored, tmp_path / "run")

    done = benchlab("report", folder, "--json")

    assert done.status == 0, done.err
    assert len(done.data["trials"]) == (stored / "trials.jsonl").read_text().count("\n")
    assert_holds(done.data, json.loads((stored / "summary.json").read_text()))
    profiles = (folder / "report.html").read_text().count('<script type="text/plain"')
    assert profiles == len(list(stored.rglob("*.folded")))
    assert is_finished(RunFolder(folder))
    for name in ("run.json", "trials.jsonl"):
        assert (folder / name).read_bytes() == (stored / name).read_bytes()


def test_a_stored_run_is_exported(benchlab):
    assert benchlab("export", FORMAT_1).status == 0
    assert benchlab("export", FORMAT_2, "--server", "nginx").status == 0


@pytest.mark.parametrize(
    ("command", "key"),
    [
        (["report"], "hosts"),
        (["report"], "metric"),
        (["report"], "started"),
        (["export"], "lab"),
        (["compare", FORMAT_1], "hosts"),
    ],
)
def test_a_description_that_lacks_a_key_still_gives_its_trials(benchlab, tmp_path, command, key):
    folder = copy_of_run(tmp_path / "run", lambda about, _: about.pop(key))
    done = benchlab(*command, folder)
    assert (done.status, "is damaged" in done.error, key in done.error) == (2, True, True)
    assert len(benchlab("report", folder, "--csv").out.splitlines()) == 26


@pytest.mark.parametrize(
    "damage",
    [
        lambda about: about["hosts"]["server"].pop("kernel"),
        lambda about: about["comparisons"][1].update(unsupported=[]),
        lambda about: about["experiment"].pop("steps"),
        lambda about: about.update(metric="speed"),
    ],
)
def test_damage_deeper_in_a_description_is_named(benchlab, tmp_path, damage):
    done = benchlab("report", copy_of_run(tmp_path / "run", lambda about, _: damage(about)))
    assert (done.status, "run.json is damaged" in done.error) == (2, True)


def test_a_fault_of_benchlabs_own_is_not_called_damage(benchlab, tmp_path, monkeypatch):
    monkeypatch.setattr("benchlab.report.run.answer", lambda *_: {}["a bug"])
    with pytest.raises(KeyError, match="a bug"):
        benchlab("report", copy_of_run(tmp_path / "run"))


def test_a_damaged_line_is_named_and_the_rest_is_saved(benchlab, tmp_path):
    path = copy_of_run(tmp_path / "run") / "trials.jsonl"
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join([*lines[:6], b"\x00\xff{\n", *lines[7:]]))
    done = benchlab("report", path.parent, "--json")
    assert (done.status, len(done.data["trials"])) == (0, 24)
    assert "Line 7 of trials.jsonl is damaged" in done.err


@pytest.mark.parametrize(
    "damage",
    [
        {"requests_per_second": 0},
        {"requests_per_second": float("inf")},
        {"latency_us": {"p98": 5}},
        {"latency_us": {"p99": 5, "p50": None}},
        {"cpu": {"server": {}}},
        {"counters": {"server": {"interrupts_per_second": "many"}, "client": {}}},
        {"valid": False},
        {"warnings": None},
        {"configuration": "controk"},
    ],
    ids=str,
)
def test_so_is_one_that_is_still_json(benchlab, tmp_path, damage):
    folder = copy_of_run(tmp_path / "run", lambda _, trials: trials[6].update(damage))
    done = benchlab("report", folder, "--json")
    assert (done.status, len(done.data["trials"])) == (0, 24)
    assert "Line 7 of trials.jsonl is damaged" in done.err


@pytest.mark.parametrize(
    ("text", "message"), [("{", "is damaged"), ("[]", "is damaged"), ('{"format": 4}', "newer")]
)
def test_a_description_that_cannot_be_read(benchlab, tmp_path, text, message):
    (tmp_path / "run.json").write_text(text)
    done = benchlab("report", tmp_path)
    assert (done.status, message in done.error) == (2, True)


def test_text_from_a_host_is_no_formula_and_does_not_drive_the_terminal(benchlab, tmp_path):
    def edit(about, trials):
        trials[0] |= {
            "valid": False,
            "transient": False,
            "reasons": ['=HYPERLINK("x")\x1b[2J[bold]'],
        }

    folder = copy_of_run(tmp_path / "run", edit)
    first, second, *rest = csv.DictReader(io.StringIO(benchlab("report", folder, "--csv").out))
    assert (first["reasons"][:12], len(rest)) == ("'=HYPERLINK(", 23)
    assert float(second["latency_us.p99"]) > 0
    assert '1: =HYPERLINK("x")?[2J[bold]' in benchlab("report", folder).out


def test_compare_shows_what_differed_and_the_price_and_gives_no_verdict(benchlab, tmp_path):
    def on_aws(about, trials):
        rental = {"region": "us-east-2", "server_type": "c5n.xlarge", "client_type": "c5n.4xlarge"}
        about["lab"]["rental"] = rental | {
            "server_dollars_per_hour": 0.36,
            "price_source": "a list",
        }
        about["hosts"]["server"]["command_line"] += " a_long_parameter_that_only_this_host_has=on"
        about["experiment"]["common"]["sysctl.net.core.somaxconn"] = 16
        for trial in trials:
            trial["requests_per_second"] = 1e6

    folders = FORMAT_1, copy_of_run(tmp_path / "aws", on_aws)
    compared = benchlab("compare", *folders, "--json").data
    assert compared["differences"].keys() == {
        *("region", "server_type", "client_type", "placement_group", "server.command_line"),
        "common.sysctl.net.core.somaxconn",
    }
    prices = [run["configurations"][0]["dollars_per_billion_requests"] for run in compared["runs"]]
    assert prices == [None, pytest.approx(0.1)]
    out = benchlab("compare", *folders).out
    for text in ("Dollars for a billion", "... a_long_parameter", "no verdict between runs"):
        assert text in out
    assert benchlab("compare", FORMAT_1).status == 2


def test_a_terminal_that_is_not_utf_8(tmp_path):
    def edit(about, trials):
        trials[0]["warnings"] = ["\N{SNOWMAN}"]

    argv = [sys.executable, "-m", "benchlab", "report", copy_of_run(tmp_path / "run", edit)]
    done = subprocess.run(argv, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True)
    assert (done.returncode, b"1: \\u2603" in done.stdout) == (0, True)


def test_a_limit_that_an_old_run_did_not_note_is_found_in_its_evidence(benchlab, tmp_path):
    def saturate_the_client(about, trials):
        for trial in trials:
            trial["cpu"]["client"]["process_cores"] = 1.7

    data = benchlab("report", copy_of_run(tmp_path / "run", saturate_the_client), "--json").data

    assert data["configurations"][0]["limited_by"] == ["the client was saturated"]
    (finding,) = data["trials"][0]["findings"]
    wanted = {"code": "client-saturated", "effect": "limit", "host": "client"}
    assert finding == wanted | {"value": 1.7, "threshold": 1.6}


def test_a_stored_limit_that_the_evidence_does_not_bear_out_is_dropped(benchlab, tmp_path):
    path = shutil.copytree(FORMAT_3, tmp_path / "run") / "trials.jsonl"
    first, *rest = path.read_text().splitlines()
    stale = json.loads(first) | {"findings": [{"code": "link-full", "effect": "limit"}]}
    path.write_text("\n".join([json.dumps(stale), *rest]))

    trial = benchlab("report", path.parent, "--json").data["trials"][0]

    assert "link-full" not in str(trial["findings"])


def test_each_trial_keeps_the_histogram_that_its_percentiles_come_from():
    for trial in RunFolder(FORMAT_3).read().trials:
        assert sum(count for _, count in trial.latency_histogram_us) == trial.requests
        p99 = percentile(trial.latency_histogram_us, 99)
        assert p99 == pytest.approx(trial.latency_us.p99, rel=0.01)


def test_an_unfinished_run_of_an_earlier_release_is_not_resumed_or_changed(benchlab, tmp_path):
    folder = copy_of_run(tmp_path / "run", lambda _, trials: trials.pop())
    before = {path: path.read_bytes() for path in folder.glob("*.json*")}
    done = benchlab("run", "--resume", folder)
    assert (done.status, "An earlier release began this run" in done.error) == (2, True)
    assert {path: path.read_bytes() for path in folder.glob("*.json*")} == before


@pytest.mark.parametrize("stored", EVERY_RUN, ids=lambda path: path.name)
def test_markdown_has_every_word_of_the_terminal(benchlab, stored):
    def words(text):
        return set(re.findall(r"\w+", text))

    shutil.copytree(stored, "run")
    page = MarkdownIt("js-default").render(benchlab("report", "run", "--markdown").out)
    assert words(benchlab("report", "run").out) <= words(html.unescape(page))
    assert "<table>" in page


def test_text_from_users_stays_text_in_markdown(benchlab, tmp_path):
    odd = "<img src=x> [a](b) *c* `d` | e\n# f"

    def edit(about, trials):
        about["experiment"]["description"] = about["hosts"]["server"]["os"] = odd
        trials[0] |= {"valid": False, "transient": False, "reasons": [odd]}

    folder = copy_of_run(tmp_path / "run", edit)
    for command, count in ((["report"], 2), (["compare", FORMAT_1], 1)):
        markdown = benchlab(*command, folder, "--markdown").out
        page = MarkdownIt("js-default", {"html": True}).render(markdown)
        assert page.count(html.escape(" ".join(odd.split()))) == count


def test_an_old_udp_run_whose_server_died_in_a_trial_opens(benchlab):
    path = Path(shutil.copytree(FORMAT_1.with_name("udp"), "run"), "trials.jsonl")
    first, *rest = path.read_text().splitlines()
    died = {k: v for k, v in json.loads(first).items() if k not in ("datagrams", "drops", "spread")}
    died |= {"valid": False, "reasons": ["server: the server exited"]}
    path.write_text("\n".join([json.dumps(died), *rest]))
    assert "1: server: the server exited" in benchlab("report", "run").out
