"""Draws a Plot as SVG whose colours follow the page's, in light, dark and print."""

import io
from collections.abc import Collection
from itertools import cycle
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter

from benchlab.report.document import Plot, Point

# matplotlib takes no CSS variable, so each is drawn as a colour of its own and then replaced.
VARIABLES = ("ink", "quiet", "rule", "paper", "caution", "best", "gain", "loss")
COLOURS = {name: f"#abcde{number}" for number, name in enumerate(VARIABLES)}
SERIES = ("caution", "best", "gain", "loss", "quiet", "ink")
STYLE: dict[Any, object] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "benchlab",
    "text.parse_math": False,
    "axes.grid": True,
    "grid.color": COLOURS["rule"],
    "axes.edgecolor": COLOURS["rule"],
    **dict.fromkeys(
        ("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), COLOURS["quiet"]
    ),
}


def as_svg(plot: Plot) -> str:
    with rc_context(STYLE):
        axes = (figure := Figure(figsize=(8.5, 4), layout="constrained")).subplots()
        for index, (series, name) in enumerate(zip(plot.series, cycle(SERIES))):
            colour, paper = COLOURS[name], COLOURS["paper"]
            drawn: dict[str, tuple[Collection[Point], dict[str, Any]]] = {
                "line": (series.line, {"label": series.name, "linewidth": 2}),
                "dashes": (series.dashed_line, {"linestyle": "--", "linewidth": 1}),
                "dots": (series.dots, {"linestyle": "", "marker": "o"}),
                "rings": (series.rings, {"linestyle": "", "marker": "o", "markerfacecolor": paper}),
            }
            for part, (points, style) in drawn.items():
                xs = [x for x, _ in points]
                ys = [y for _, y in points]
                axes.plot(xs, ys, color=colour, markersize=5, gid=f"{part}-{index}", **style)
            for point, label in series.rings.items():
                axes.annotate(label, point, (5, 5), textcoords="offset points", color=colour)
            if series.marked_x:
                x, label = series.marked_x
                axes.axvline(x, color=colour, linestyle=":", label=label, gid=f"marked-x-{index}")
        if plot.marked_y:
            y, label = plot.marked_y
            axes.axhline(y, color=COLOURS["ink"], linewidth=1, label=label, gid="marked-y")
        if plot.is_logarithmic:
            axes.set_yscale("log")
            axes.yaxis.set(major_locator=LogLocator(subs=(1, 3)), minor_formatter=NullFormatter())
        else:
            axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter(lambda value, _: plot.y_label(value))
        axes.xaxis.set(
            major_locator=MaxNLocator(steps=[1, 2, 5, 10], integer=True),
            major_formatter=EngFormatter(sep=""),
        )
        axes.set(xlabel=plot.x_title, ylabel=plot.y_title)
        figure.legend(loc="outside upper left", ncols=5, frameon=False)
        text = io.StringIO()
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", transparent=True, metadata=no_metadata)
    svg = text.getvalue()
    for name, colour in COLOURS.items():
        svg = svg.replace(f": {colour}", f": var(--{name})")
    return svg[svg.index("<svg") :]
