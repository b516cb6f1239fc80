"""What a report says, apart from how it looks. All text in it is plain, and renderers escape it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

from benchlab.analysis.statistics import Gain

Interval = tuple[float, float]
Point = tuple[float, float]


@dataclass(frozen=True)
class Text:
    text: str
    style: Literal["plain", "answer", "quiet", "code"] = "plain"


@dataclass(frozen=True)
class Items:
    lines: Mapping[str, Sequence[str]]
    """Each line, with the lines below it."""
    title: str = ""
    """With no title, the lines are cautions."""


@dataclass(frozen=True)
class Table:
    rows: Sequence[Mapping[str, str]]
    """Each row's cells by heading. A column that is empty in every row is not shown."""
    text_columns: Collection[str] = ()
    """These are aligned left, as the first column is."""
    tones: Sequence[str] = ()
    """A class for each row on the page, such as `rejected`."""

    @property
    def headings(self) -> list[str]:
        every = dict.fromkeys(heading for row in self.rows for heading in row)
        return [heading for heading in every if any(row.get(heading) for row in self.rows)]

    def is_text(self, heading: str) -> bool:
        return heading in (self.headings[0], "Verdict", *self.text_columns)


@dataclass(frozen=True)
class Bar:
    value: float
    label: str
    is_best: bool = False
    interval: Interval | None = None
    ticks: Sequence[float] = ()


@dataclass(frozen=True)
class ChartRow:
    name: str
    notes: Sequence[str]
    bars: Sequence[Bar]
    verdict: str
    reason: str
    gain: Gain | None
    place: str
    anchor: str
    is_total: bool = False


@dataclass(frozen=True)
class Chart:
    """Bars beside gains. Where that cannot be drawn, its table stands for it."""

    table: Table
    rows: Sequence[ChartRow]
    bar_title: str
    gain_title: str


@dataclass(frozen=True)
class Series:
    name: str
    line: Sequence[Point]
    dots: Sequence[Point]
    rings: Mapping[Point, str]
    """Points that are drawn hollow, each with its label."""
    dashed_line: Sequence[Point] = ()
    marked_x: tuple[float, str] | None = None


@dataclass(frozen=True)
class Plot:
    """Only the page has it, so a table must give its figures too."""

    series: Sequence[Series]
    x_title: str
    y_title: str
    caption: str
    y_label: Callable[[float], str]
    is_logarithmic: bool = False
    marked_y: tuple[float, str] | None = None


@dataclass(frozen=True)
class Column:
    label: str
    height: float
    part: float


@dataclass(frozen=True)
class Strips:
    """Small bar charts by row and heading. A gap keeps the other columns in their places."""

    rows: Mapping[str, Mapping[str, Sequence[Column | None]]]


@dataclass(frozen=True)
class Flame:
    after: str
    before: str | None
    """These two are keys of the document's profiles."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]
    note: str = ""
    _: KW_ONLY
    is_appendix: bool = False
    """Only the page has it."""
    fold: Literal["closed", "open", None] = None
    anchor: str = ""
    verdict: str = ""
    figure: str = ""


Block = Text | Items | Table | Chart | Plot | Strips | Flame | Section


@dataclass(frozen=True)
class Document:
    blocks: Sequence[Block]
    title: str = ""
    subtitle: str = ""
    byline: str = ""
    profiles: Mapping[str, str] = field(default_factory=dict)


def appendix(title: str, note: str, *blocks: Block) -> Section:
    return Section(title, blocks, note, is_appendix=True)
