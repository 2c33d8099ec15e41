"""Draws a review's chart: each seat's win probability, or a solo game's expected score, by move."""

import math
from collections.abc import Sequence

from town_envs.pictures.canvas import ALARM, CARD, FAINT, RULE, Box, Canvas, mixed
from town_envs.pictures.panels import SEAT_COLOURS

_WIDTH, _HEIGHT = 400, 190
_PLOT = Box(44, 14, 342, 150)
_MARKER = 8  # the radius of a marker

# The positions of the first and the last move, as fractions of the chart's width.
SPAN = _PLOT.x / _WIDTH, _PLOT.right / _WIDTH


def chart(
    values: Sequence[Sequence[float]],
    moves: int,
    marked: Sequence[tuple[int, int]],
    *,
    is_solo: bool,
) -> Canvas:
    """Draw `values[turn][seat]`, which may not yet cover all moves.

    `marked` lists the `(turn, seat)` pairs that get a numbered marker.
    """
    canvas, levels = Canvas(_WIDTH, _HEIGHT), {0: "0%", 0.5: "50%", 1: "100%"}
    if is_solo:
        scores = [score for (score,) in values]
        low, high = math.ceil(min(scores)) - 1, math.floor(max(scores)) + 1
        step = math.ceil((high - low) / 4)
        levels = {score: str(score) for score in range(low, high + step, step)}

    def point(turn: int, value: float) -> tuple[float, float]:
        height = (value - min(levels)) / (max(levels) - min(levels))
        return _PLOT.x + _PLOT.width * turn / max(moves, 1), _PLOT.bottom - _PLOT.height * height

    canvas.rect(Box(0, 0, _WIDTH, _HEIGHT), CARD)
    for level, label in levels.items():
        x, y = point(0, level)
        canvas.path(f"M{x} {y:.1f}H{_PLOT.right}", stroke=RULE, stroke_width=1)
        canvas.text(label, x - 7, y, 13, FAINT, align="right")
    for turn in range(0, moves + 1, 5 * math.ceil(max(moves, 1) / 35)):
        label = str(turn) if turn else "move 0"
        canvas.text(label, point(turn, 0)[0], _PLOT.bottom + 16, 13, FAINT, align="centre")
    for seat, own in enumerate(zip(*values, strict=True)):
        line = "M" + "L".join("{:.1f} {:.1f}".format(*point(*at)) for at in enumerate(own))
        canvas.path(line, stroke=mixed(SEAT_COLOURS[seat], "#000000", 0.25), stroke_width=3)
        canvas.path(line, stroke=SEAT_COLOURS[seat], stroke_width=1.8)
    points = [point(turn + 1, values[turn + 1][seat]) for turn, seat in marked]
    centres = _apart(points)
    for (x, y), (_, moved) in zip(points, centres, strict=True):
        canvas.path(f"M{x:.1f} {y:.1f}V{moved:.1f}", stroke=ALARM, stroke_width=1.2)
    for place, (x, y) in enumerate(centres, 1):
        canvas.circle(x, y, _MARKER, ALARM, stroke=CARD, stroke_width=1.5)
        canvas.text(str(place), x, y, 12, CARD, bold=True, align="centre")
    return canvas


def _apart(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """Move each marker up or down as little as possible, so that it covers no earlier marker."""
    centres: list[tuple[float, float]] = []
    for x, y in points:
        heights = range(int(_PLOT.y), int(_PLOT.bottom) + 1)
        free = [at for at in heights if all(math.dist((x, at), c) > 2 * _MARKER for c in centres)]
        centres.append((x, min(free, key=lambda at: abs(at - y))))
    return centres
