"""The commands that the docs show are parsed, and those that need no lab are run."""

import re
import shlex
from itertools import takewhile
from pathlib import Path
from string import Template

import pytest
import typer.main
from typer.testing import CliRunner

from benchlab.aws.prices import price_of
from benchlab.cli import app, labs, measuring
from benchlab.designs.capacity import parse_limit
from benchlab.durations import parse_seconds
from benchlab.lifecycle.preflight.local import check_time
from benchlab.runner.estimate import Estimate
from benchlab.settings import load_settings, parse_overrides
from tests.benchlab.stored import copy_of_run
from tests.docs.pages import PAGES, blocks, sections, spans, text_of

COMMANDS = typer.main.get_command(app).commands
NEED_NO_LAB = {"list", "init", "report", "export", "compare"}


def commands_in(script):
    """The arguments of each benchlab command. A loop is taken once, with its first value."""
    variables = {}
    for line in script.replace("\\\n", " ").splitlines():
        line = Template(line).safe_substitute(variables)
        if found := re.match(r"\s*for (\w+) in (\S+)", line) or re.match(r'\s*(\w+)="(.*)"$', line):
            variables[found[1]] = found[2]
        elif found := re.match(r"\s*(?:sudo )?(?:scripts/)?benchlab (\w.*)", line):
            arguments = shlex.split(found[1], comments=True)
            yield tuple(takewhile(lambda word: word not in ("&&", ">", "|"), arguments))


def shown(page):
    text = text_of(page)
    for block in blocks(text, "sh"):
        yield from commands_in(block)
    for span in spans(text):
        # `benchlab export` only names a command, and `benchlab run [EXPERIMENT]` is a synopsis.
        yield from (each for each in commands_in(span.partition("[")[0]) if each[1:])


SHOWN = sorted({command for page in PAGES for command in shown(page)})


def parse(name, *arguments):
    return COMMANDS[name].make_context(name, list(arguments)).params


def settings_of(given):
    return load_settings(parse_overrides(given["overrides"] or []))


def plan_of(given):
    return measuring.plan_of(
        given["experiment"],
        given["server"] or None,
        given["baseline"] and measuring.Baseline(given["baseline"]),
        given.get("rounds"),
        given["duration"],
        given["steps"] or None,
        given.get("ablate", False),
    )


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_docs_show_every_command():
    assert {name for name, *_ in SHOWN} == COMMANDS.keys()


@pytest.mark.parametrize("command", SHOWN, ids=" ".join)
def test_it_parses_with_valid_settings_steps_and_servers(command, folder):
    given = parse(*command)

    if "mine" in command:
        assert CliRunner().invoke(app, ["init"]).exit_code == 0
    if "backlog.toml" in command:
        own = sections(text_of("docs/experiments.md"))["your-own-experiment"]
        (folder / "backlog.toml").write_text(blocks(own, "toml")[0])
    if "overrides" in given:
        settings_of(given)
    if "experiment" in given:
        plan_of(given)
    if given.get("p99"):
        parse_limit(given["p99"], labs.reply_timeout_seconds(given["on"]))
    if time := given.get("time"):
        parse_seconds(time if isinstance(time, str) else " ".join(time))


@pytest.mark.parametrize("command", [c for c in SHOWN if c[0] in NEED_NO_LAB], ids=" ".join)
def test_what_needs_no_lab_runs(command, folder):
    given = parse(*command)
    for run in filter(None, given.get("folders") or [given.get("folder")]):
        copy_of_run(Path(run))

    result = CliRunner().invoke(app, command, catch_exceptions=False)

    assert result.exit_code == 0, result.output
    assert result.output.strip()


def test_the_first_accounts_checklist_fits_its_lab_and_costs_what_it_says(folder):
    text = sections(text_of("README.md"))["confirm-it-for-about-a-dollar"]
    steps = {each[0]: parse(*each) for each in commands_in(blocks(text, "sh")[0])}
    settings = settings_of(steps["up"])

    lasts = settings.ttl_seconds + parse_seconds(*steps["extend"]["time"])
    cost = price_of(list(settings.instance_types.values()), None, None).cost(lasts)

    assert check_time(Estimate(plan_of(steps["run"])), settings, None).status == "ok"
    assert f"for {lasts / 60:.0f} minutes, which is about ${cost:.2f} " in text


@pytest.mark.parametrize("command", [c for c in SHOWN if c[0] == "up"], ids=" ".join)
def test_a_lab_that_is_shown_has_time_for_its_run(command, folder):
    given = parse(*command)
    settings = settings_of(given)

    found = check_time(Estimate(plan_of(given), server_type=settings.server_type), settings, None)
    assert found.status == "ok", found
