"""Renders a Document as Markdown, with the tables of GitHub's dialect."""

import re
from collections.abc import Iterable

from benchlab.report.document import Block, Chart, Document, Items, Section, Table, Text

MARKUP = re.compile(r"[\\`*_\[\]<>|&~#$]|^[-+=](?!\d)")


def as_markdown(document: Document) -> str:
    blocks = [Text(document.byline), *document.blocks]
    return _joined([Section(document.title, blocks, document.subtitle)], level=2)


def _joined(blocks: Iterable[Block], level: int) -> str:
    return "\n\n".join(filter(None, (_render(block, level) for block in blocks)))


def _render(block: Block, level: int) -> str:
    match block:
        case Text(text, "code"):
            fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
            return f"{fence}\n{text}\n{fence}"
        case Text(text, style):
            return f"**{_escaped(text)}**" if style == "answer" else _escaped(text)
        case Items(lines, title) if lines:
            items = (
                f"- {_escaped(' '.join([line, '; '.join(more)]))}" for line, more in lines.items()
            )
            return "\n".join([*([f"{_escaped(title)}:\n"] if title else []), *items])
        case Table() if headings := block.headings:
            rule = [":--" if block.is_text(heading) else "--:" for heading in headings]
            cells = ([_escaped(row.get(heading, "")) for heading in headings] for row in block.rows)
            rows = [list(map(_escaped, headings)), rule, *cells]
            return "\n".join(f"| {' | '.join(row)} |" for row in rows)
        case Chart(table):
            return _render(table, level)
        case Section(title, blocks, note, is_appendix=False):
            return f"{'#' * level} {_escaped(title)}\n\n{_joined([Text(note), *blocks], level + 1)}"
    return ""


def _escaped(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
