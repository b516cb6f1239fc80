"""Renders a Document as one page that needs nothing else."""

import base64
import gzip
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from benchlab.analysis.statistics import NEGLIGIBLE
from benchlab.paths import USERDATA
from benchlab.report import scales, words
from benchlab.report.document import Document, Plot


def as_html(document: Document) -> str:
    ids = {name: f"profile-{index}" for index, name in enumerate(document.profiles)}
    return _environment().get_template("page.html").render(document=document, profile_ids=ids)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"signed": words.signed, "span": words.span, "packed": _packed}
    environment.globals |= {"scales": scales, "negligible": NEGLIGIBLE, "drawn": _drawn}
    # The viewer is the one that `benchlab-host flame` uses.
    for name in ("flame.css", "flame.js"):
        source = (USERDATA / "agent" / name).read_text(encoding="utf-8")
        environment.globals[name.replace(".", "_")] = Markup(source)
    return environment


def _packed(folded: str) -> str:
    return base64.b64encode(gzip.compress(folded.encode(), mtime=0)).decode()


def _drawn(plot: Plot) -> Markup:
    from benchlab.report.plots import as_svg  # It is slow to import, and most pages have no plot.

    return Markup(as_svg(plot))
