"""Renders a Document as plain text."""

import io
import textwrap
from collections.abc import Iterable

from rich.console import Console
from rich.table import Table as RichTable

from benchlab.report.document import Block, Chart, Document, Items, Section, Table, Text

PROSE_WIDTH = 100


def as_text(document: Document) -> str:
    return _joined(document.blocks)


def _joined(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, map(_render, blocks)))


def _render(block: Block) -> str:
    match block:
        case Text(text, style):
            return text if style == "code" else _paragraph(text)
        case Items(lines, ""):
            return "\n".join(map(_paragraph, lines))
        case Items(lines, title) if lines:
            below = ("\n    ".join([line, *more]) for line, more in lines.items())
            return "\n  ".join([f"{title}:", *below])
        case Table() if block.headings:
            return _table(block)
        case Chart(table):
            return _render(table)
        case Section(title, blocks, note, is_appendix=False):
            return f"{_paragraph(f'{title}. {note}'.strip())}\n{_joined(blocks)}"
    return ""


def _paragraph(text: str) -> str:
    return textwrap.fill(text, PROSE_WIDTH, break_on_hyphens=False, break_long_words=False)


def _table(table: Table) -> str:
    drawn, headings = RichTable(box=None, pad_edge=False), table.headings
    for heading in headings:
        drawn.add_column(
            heading, justify="left" if table.is_text(heading) else "right", no_wrap=True
        )
    for row in table.rows:
        drawn.add_row(*(row.get(heading, "") for heading in headings))
    # Wider than any row: on a narrow terminal a wrapped line is better than a cut number.
    text = io.StringIO()
    Console(file=text, markup=False, emoji=False, highlight=False, width=10_000).print(drawn)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
