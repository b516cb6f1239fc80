"""report.html: one file that needs nothing else."""

import base64
import gzip
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from benchlab.agents import Json
from benchlab.analysis.statistics import NEGLIGIBLE
from benchlab.paths import USERDATA
from benchlab.protocols import protocol_of
from benchlab.report import chart, words
from benchlab.report.columns import p99_ms, rate_cells, rate_headings
from benchlab.report.details import details_of
from benchlab.report.details.strips import spreads_of
from benchlab.report.evidence import Profile, signs
from benchlab.report.published import published_for
from benchlab.report.rows import main_rows, reading_guide
from benchlab.report.trials import flattened
from benchlab.run.folder import Run

TEMPLATES = Path(__file__).with_name("templates")


def report_page(run: Run, summary: Json) -> str:
    return render("report.html", run, summary, **server_values(run, summary))


def server_values(run: Run, summary: Json, prefix: str = "") -> Json:
    """What the templates show of one server. `prefix` keeps its ids apart from another's."""
    about, metric = run.about, summary["metric"]
    rows = main_rows(about, summary)
    figures = {each["name"]: each for each in summary["configurations"]}
    steps = {step["name"]: step for step in about["experiment"]["steps"]}
    profiled = profile_values(run, summary, prefix)
    profiles = profiled["profiles"]
    levels = defaultdict(list)
    for trial in run.trials:
        if trial["valid"]:
            levels[trial["configuration"]].append(trial[metric])
    return {
        "prefix": prefix,
        "metric": metric,
        "unit": words.unit(about),
        "answer": words.answer(about, summary),
        "cautions": [*words.cautions(about, summary), *run.damage],
        "guide": reading_guide(about),
        "rows": rows,
        "steps": steps,
        "level": chart.level_scale([value for values in levels.values() for value in values]),
        "gain": chart.gain_scale(
            [row.result for row in rows if row.result.get("kind") in ("step", "control")]
        ),
        "dots": {name: chart.dots(values) for name, values in levels.items()},
        "negligible": NEGLIGIBLE,
        "published": _published(about),
        "details": details_of(about, summary),
        "spreads": spreads_of(summary),
        "by_type": published_for(about),
        "signs": {
            each["name"]: signs(
                steps[each["name"]], (each["before"], each["after"]), figures, profiles
            )
            for each in about["comparisons"]
            if each["kind"] == "step" and each["after"]
        },
        **profiled,
    }


def profile_values(run: Run, summary: Json, prefix: str = "") -> Json:
    measured = {each["name"] for each in summary["configurations"]}
    profiles = {name: Profile(text) for name, text in run.profiles.items() if name in measured}
    profiles = {name: profile for name, profile in profiles.items() if profile.samples}
    return {
        "profiles": profiles,
        "profile_ids": {name: f"{prefix}profile-{index}" for index, name in enumerate(profiles)},
        "packed": {name: _packed(run.profiles[name]) for name in profiles},
    }


def render(template: str, run: Run, summary: Json, **values: object) -> str:
    facts = list(_facts(run.about["hosts"]))
    page = _environment().get_template(template)
    values |= {
        "protocol": protocol_of(run.about),
        "rate_headings": rate_headings(run.about),
        "p99_ms": p99_ms,
        "rate_cells": partial(rate_cells, run.about),
    }
    return page.render(run=run, about=run.about, summary=summary, facts=facts, **values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for function in (words.whole, words.short, words.signed, words.span):
        environment.filters[function.__name__] = function
    # The viewer is the one that `benchlab-host flame` uses.
    for name in ("flame.css", "flame.js"):
        source = (USERDATA / "agent" / name).read_text(encoding="utf-8")
        environment.globals[name.replace(".", "_")] = Markup(source)
    return environment


def _published(about: Json) -> dict[str, Json]:
    """By step, with each one's gain over the one before."""
    experiment, found = about["experiment"], {}
    previous = None
    for step in [experiment["baseline"] | {"name": "baseline"}, *experiment["steps"]]:
        if figures := step["published"]:
            rate = figures["requests_per_second"]
            found[step["name"]] = figures | {"gain": previous and rate and rate / previous - 1}
        if not step.get("aside"):
            previous = figures and figures["requests_per_second"]
    return found


def _packed(folded: str) -> str:
    return base64.b64encode(gzip.compress(folded.encode(), mtime=0)).decode()


def _facts(hosts: Json) -> Iterator[tuple[str, object, object]]:
    server, client = (dict(flattened(hosts[role])) for role in ("server", "client"))
    for key in server | client:
        yield key.replace("_", " ").replace(".", ": ", 1), server.get(key, ""), client.get(key, "")
