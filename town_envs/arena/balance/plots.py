"""A measure as an SVG plot: a dot for each figure, a line for its interval, and dashes at par."""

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

from town_envs.arena.balance.results import Results

# Told apart with any kind of colour blindness, and by their markers in print.
_COLOURS = ("#333333", "#0072b2", "#d55e00", "#009e73", "#cc79a7")
_MARKERS = "osD^v"
_PANELS_ACROSS = 5
_STYLE = {
    "font.size": 10,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "town-envs",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.titlesize": 10,
    "ytick.left": False,
}


class _Dot(NamedTuple):
    panel: str
    row: str
    series: str
    figure: dict[str, Any]


def plot(results: Results, key: str) -> bytes:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The viewer's fonts draw the text.
        svg = io.BytesIO()
        figure = _drawn(_dots(results, key), results["measures"][key])
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def _dots(results: Results, key: str) -> list[_Dot]:
    """Variants are colours where a few of them meet several labels, and otherwise rows."""
    dots = [
        _Dot(f"{table['players']} players", label, table["variant"], figure)
        for table in results["tables"]
        for label, figure in table["measures"][key].items()
    ]
    if len(results["variants"]) <= len(_COLOURS) and len({dot.row for dot in dots}) > 1:
        return dots
    return [_Dot(label, variant, players, figure) for players, label, variant, figure in dots]


def _drawn(dots: list[_Dot], measure: dict[str, str]) -> Figure:
    panels = _in_order(dot.panel for dot in dots)
    rows = _in_order(dot.row for dot in dots)
    series = _in_order(dot.series for dot in dots)
    across = min(len(panels), _PANELS_ACROSS)
    down = max(1, -(-len(panels) // _PANELS_ACROSS))
    names = [textwrap.fill(row, 36) for row in rows]
    lines = max((name.count("\n") + 1 for name in names), default=1)
    row_height = 0.1 + max(0.11 * len(series), 0.15 * lines)
    figure = Figure(figsize=(9, 0.9 + down * (0.6 + row_height * len(rows))), layout="constrained")
    figure.suptitle(measure["title"], fontweight="bold")
    grid = figure.subplots(down, max(across, 1), sharex=True, sharey=True, squeeze=False)
    for axes, panel in zip(grid.flat, panels, strict=False):
        axes.set_title(panel)
        axes.set_yticks(range(len(rows)), names)
        axes.set_ylim(len(rows) - 0.5, -0.5)
        axes.xaxis.set_major_locator(MaxNLocator(8 // across + 2, steps=[1, 2, 5, 10]))
        axes.tick_params(labelbottom=True)
        if measure["unit"] == "share":
            axes.xaxis.set_major_formatter(lambda share, _: f"{round(100 * share, 6):g}%")
        _draw_panel(axes, [dot for dot in dots if dot.panel == panel], rows, series)
    for axes in grid.flat[len(panels) :]:
        axes.set_visible(False)
    _add_legend(figure, series, any(dot.figure["par"] is not None for dot in dots))
    return figure


def _draw_panel(axes: Axes, dots: list[_Dot], rows: list[str], series: list[str]) -> None:
    for row in range(0, len(rows), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f3f3f3", linewidth=0, zorder=0)
    axes.grid(axis="x", color="#dddddd", linewidth=0.6)
    axes.set_axisbelow(True)
    band = 0.8 / len(series)
    one_par = len({dot.figure["par"] for dot in dots}) == 1
    if one_par and dots[0].figure["par"] is not None:
        axes.axvline(dots[0].figure["par"], **_par_look())
    for dot in dots:
        index, figure = series.index(dot.series), dot.figure
        y = rows.index(dot.row) + band * (index + 0.5) - 0.4
        if not one_par and figure["par"] is not None:
            axes.plot([figure["par"]] * 2, [y - band / 2, y + band / 2], **_par_look())
        if figure["ci95"]:
            axes.plot(figure["ci95"], [y, y], color=_look(index)["color"], linewidth=1.4)
        axes.plot(figure["value"], y, **_look(index))


def _add_legend(figure: Figure, series: list[str], has_par: bool) -> None:
    handles = [Line2D([], [], **_look(index)) for index in range(len(series))]
    handles += [Line2D([], [], **_par_look())] * has_par
    names = [textwrap.fill(name, 60) for name in series] + ["if all were equal"] * has_par
    columns = max(1, 100 // (max(map(len, names), default=0) + 6))
    # Older versions of Matplotlib drop a label that begins with "_", so names are set afterwards.
    legend = figure.legend(
        handles, ["-"] * len(names), loc="outside lower center", ncols=columns, frameon=False
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)


def _look(index: int) -> dict[str, Any]:
    index %= len(_COLOURS)
    return {"color": _COLOURS[index], "marker": _MARKERS[index], "markersize": 4.5}


def _par_look() -> dict[str, Any]:
    return {"color": "#777777", "linestyle": (0, (3, 2)), "linewidth": 1}


def _in_order(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))
