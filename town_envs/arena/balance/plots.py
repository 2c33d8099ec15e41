"""Draws a measure as an SVG plot.

Each figure is a dot, its interval is a line, and the fair value is a dashed line. The colour shows
only whether a figure is clearly above or clearly below its fair value.
"""

import io
import textwrap
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from town_envs.arena.balance.wording import Results, side

# People with any kind of colour blindness can distinguish these colours. In black-and-white print,
# the markers distinguish them.
COLOURS = {1: "#c44e00", 0: "#444444", -1: "#0067a5"}
MEANINGS = {1: "clearly above the fair share", -1: "clearly below it"}
_MARKERS = {1: ">", 0: "o", -1: "<"}
_FAIR: dict[str, Any] = {"color": "#777777", "linestyle": (0, (3, 2)), "linewidth": 1}
_PANELS_ACROSS = 4
_LONG_TITLE = 60  # A title with more characters than this gets a wider panel.
_STYLE = {
    "font.size": 10,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "town-envs",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.titlesize": 10,
    "axes.axisbelow": True,
    "ytick.left": False,
}


class _Panel(NamedTuple):
    title: str
    figures: dict[str, dict[str, Any]]  # the figures, by the name of their row in the panel


def plot(results: Results, key: str) -> bytes:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The viewer's fonts draw the text.
        svg = io.BytesIO()
        figure = _drawn(_columns(results, key), results["measures"][key])
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def _columns(results: Results, key: str) -> list[list[_Panel]]:
    """Arrange the panels of a plot in columns.

    Each number of players normally gets a column, with a panel for each variant. If the measure has
    only one label, each variant is a row in one panel instead.
    """
    by_count: dict[int, dict[str, Any]] = {}
    for matchup in results["tables"]:
        title = results["titles"][matchup["variant"]]
        # The title is a list of changes, so give each change a line.
        if title != matchup["variant"]:
            title = title.replace("; ", ";\n")
        by_count.setdefault(matchup["players"], {})[title] = matchup["measures"][key]
    labels = {label for matchup in results["tables"] for label in matchup["measures"][key]}
    if len(labels) == 1:
        [label] = labels
        return [
            [_Panel(f"{count} players", {name: own[label] for name, own in each.items() if own})]
            for count, each in by_count.items()
        ]
    columns = [
        [_Panel(f"{name}\n{count} players", own) for name, own in each.items()]
        for count, each in by_count.items()
    ]
    if len(columns) > 1:
        return columns
    [panels] = columns
    across = _PANELS_ACROSS - any(len(panel.title) > _LONG_TITLE for panel in panels)
    return [panels[at::across] for at in range(min(len(panels), across))]


def _drawn(columns: list[list[_Panel]], measure: dict[str, Any]) -> Figure:
    across, down = len(columns), max(map(len, columns))
    panels = [panel for column in columns for panel in column]
    rows = list(dict.fromkeys(row for panel in panels for row in panel.figures))
    names = [_wrapped(row, 50) for row in rows]
    titles = {panel.title: _wrapped(panel.title, 115 // across) for panel in panels}
    height = (
        0.45 + 0.17 * _max_lines(titles.values()) + len(rows) * (0.04 + 0.16 * _max_lines(names))
    )
    figure = Figure(figsize=(10, 0.7 + down * height), layout="constrained")
    figure.suptitle(measure["title"], fontweight="bold")
    grid = figure.subplots(down, across, sharex=True, sharey=True, squeeze=False)
    grid[0, 0].set_yticks(range(len(rows)), names)
    grid[0, 0].set_ylim(max(len(rows), 1) - 0.5, -0.5)
    grid[0, 0].xaxis.set_major_locator(MaxNLocator(8 // across + 2, steps=[1, 2, 5, 10]))
    if measure["unit"] == "share":
        grid[0, 0].xaxis.set_major_formatter(lambda share, _: f"{round(100 * share, 6):g}%")
    for places, column in zip(grid.T, columns, strict=True):
        for axes, panel in zip(places, column, strict=False):
            axes.set_title(titles[panel.title])
            _draw_panel(axes, panel, rows)
        for axes in places[len(column) :]:
            axes.set_axis_off()
    if any(each["par"] is not None for panel in panels for each in panel.figures.values()):
        keys = [Line2D([], [], label=text, **_look(at)) for at, text in MEANINGS.items()]
        keys.append(Line2D([], [], label="the fair share", **_FAIR))
        figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    return figure


def _draw_panel(axes: Axes, panel: _Panel, rows: list[str]) -> None:
    axes.tick_params(labelbottom=True)
    axes.grid(color="#e8e8e8", linewidth=0.6)
    for row, figure in panel.figures.items():
        y, look = rows.index(row), _look(side(figure, figure["par"]))
        if figure["par"] is not None:
            axes.plot([figure["par"]] * 2, [y - 0.5, y + 0.5], **_FAIR)
        # Draw a line through the interval's ends and the figure, with a marker only at the figure.
        low, high = figure["ci95"] or [figure["value"]] * 2
        axes.plot([low, figure["value"], high], [y] * 3, markevery=[1], **look)


def _look(where: int) -> dict[str, Any]:
    return {"color": COLOURS[where], "marker": _MARKERS[where], "markersize": 5, "linewidth": 1.4}


def _wrapped(text: str, width: int) -> str:
    return "\n".join(textwrap.fill(line, width) for line in text.split("\n"))


def _max_lines(texts: Iterable[str]) -> int:
    return max((text.count("\n") + 1 for text in texts), default=1)
