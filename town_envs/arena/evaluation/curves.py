"""Plots a comparison: each contender's result, and the learning curves of the training runs."""

import io
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from town_envs.arena.evaluation.comparison import Comparison
from town_envs.arena.intervals import mean_interval
from town_envs.arena.outputs import writable_file
from town_envs.checks import InputError, require
from town_envs.system.files import write_atomically
from town_envs.system.progress import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# An array `[points, 2]`. Each row holds a number of training steps and the value at that step.
Curve: TypeAlias = np.ndarray

_KINDS = (".png", ".svg", ".pdf")
_DASHES = ("-", "--", ":", "-.")
_STYLE = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}


class Band(NamedTuple):
    steps: np.ndarray
    mean: np.ndarray
    ci95: np.ndarray  # `[steps, 2]`


def band(curves: Sequence[Curve]) -> Band:
    """Average the curves of several seeds, over the range of steps that all the curves cover."""
    steps = np.unique(np.concatenate([curve[:, 0] for curve in curves]))
    first, last = max(curve[0, 0] for curve in curves), min(curve[-1, 0] for curve in curves)
    steps = steps[(first <= steps) & (steps <= last)]
    values = np.array([np.interp(steps, *curve.T) for curve in curves])
    ends = np.array([mean_interval(column) for column in values.T]).reshape(-1, 2)
    return Band(steps, values.mean(axis=0), ends)


def plot_file(value: object) -> Path:
    """Check that a plot can be drawn and saved at this path, and return the path."""
    require("matplotlib", "balance", "--plot")
    if Path(str(value)).suffix.lower() not in _KINDS:
        raise InputError(f"a plot's file must end in {', '.join(_KINDS)}, but {value} does not")
    return writable_file("--plot", value)


def draw(path: Path, result: Comparison, curves: Mapping[str, list[Curve]], measure: str) -> None:
    """Draw the comparison, and save the plot.

    `curves` maps the name of each contender that has logs, and of each reference, to one curve for
    each run.
    """
    import matplotlib.style
    from matplotlib.figure import Figure

    picture = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        heights = [3.5] * bool(curves) + [0.6 + 0.3 * len(result.players)]
        figure = Figure(figsize=(8.5, sum(heights) + 0.6), layout="constrained")
        *above, below = figure.subplots(len(heights), height_ratios=heights, squeeze=False)[:, 0]
        for axes in above:
            _draw_curves(axes, result, curves)
            axes.set(xlabel="the learner's moves", ylabel=measure)
        _draw_standings(below, result)
        figure.suptitle(f"{result.game}, with 95% intervals")
        figure.savefig(picture, format=path.suffix[1:].lower(), dpi=110)
    write_atomically(path, picture.getvalue())


def _draw_curves(axes: "Axes", result: Comparison, curves: Mapping[str, list[Curve]]) -> None:
    names = [standing.name for standing in result.players]
    references = [name for name in curves if name not in names]
    for index, name in enumerate(names + references):
        if name in curves:
            steps, mean, ends = band(curves[name])
            label = printable(name) if name in references else None
            axes.plot(
                steps, mean, marker="." * (len(steps) < 30), label=label, **_line_style(index)
            )
            if len(curves[name]) > 1:
                axes.fill_between(steps, *ends.T, color=f"C{index}", alpha=0.15, linewidth=0)
    if references:
        axes.legend(frameon=False)
    axes.grid(alpha=0.3)


def _draw_standings(axes: "Axes", result: Comparison) -> None:
    """Draw each contender's result. These rows also serve as the legend of the curves."""
    for index, standing in enumerate(result.players):
        axes.plot(standing.ci95, [index, index], **_line_style(index))
        axes.plot(standing.mean, index, "o", color=f"C{index}")
        seeds = standing.per_seed or []
        axes.plot(seeds, [index] * len(seeds), "|", color=f"C{index}", markersize=9)
    names = [printable(standing.name) for standing in result.players]
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=f"{result.measure} on {result.deals:,} deals")
    axes.grid(axis="x", alpha=0.3)


def _line_style(index: int) -> dict[str, Any]:
    """Choose a line's style. There are only ten colours, so the dashes change every ten lines."""
    return {"color": f"C{index}", "linestyle": _DASHES[index // 10 % len(_DASHES)]}
