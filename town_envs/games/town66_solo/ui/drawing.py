"""Draws TOWN66 solo: the town, and the three stacks next to it."""

from collections.abc import Sequence

from town_envs.core.game import Position
from town_envs.games.tiles.town import CELLS
from town_envs.games.tiles.ui import artwork
from town_envs.games.tiles.ui.artwork import SIDEBAR
from town_envs.games.town66_solo.options import Options
from town_envs.pictures.canvas import CARD, FAINT, INK, NARROW, RULE, Box, Canvas
from town_envs.pictures.panels import counted, panel

_TILE = 96
_THICKNESS = 4.5


def flips_left(view: Position, options: Options) -> int:
    return options.flips - "".join(view["board"]).count("*")


def draw(view: Position, options: Options, names: Sequence[str]) -> Canvas:
    canvas = Canvas(artwork.WIDTH, artwork.HEIGHT)
    artwork.draw_town(canvas, view["board"])
    artwork.draw_heading(canvas, "TOWN66 solo", f"{counted(_placed(view), 'tile')} placed")
    stacks = Box(SIDEBAR.x, SIDEBAR.y + 44, SIDEBAR.width, 218)
    _draw_stacks(canvas, stacks, view)
    flips = Box(SIDEBAR.x, stacks.bottom + 8, SIDEBAR.width, 58)
    _draw_flips(canvas, flips, flips_left(view, options), options.flips)
    artwork.draw_tiles_left(canvas, view["board"], SIDEBAR, flips.bottom + 8)
    return canvas


def draw_narrow(view: Position, options: Options, names: Sequence[str], seat: int) -> Canvas:
    column, scale = artwork.below_narrow_town(350), 0.7
    canvas = Canvas(NARROW, int(column.bottom) + 8)
    artwork.draw_narrow_town(canvas, view["board"])
    with canvas.placed(column.x, column.y, scale):
        _draw_stacks(canvas, Box(0, 0, column.width / scale, 200), view)
    flips = column._replace(y=column.y + 148, height=46)
    _draw_flips(canvas, flips, flips_left(view, options), options.flips)
    placed = f"{counted(_placed(view), 'tile')} placed"
    canvas.text(placed, column.centre[0], flips.bottom + 17, 15, FAINT, align="centre")
    artwork.draw_tiles_left(canvas, view["board"], column, flips.bottom + 34)
    return canvas


def _placed(view: Position) -> int:
    return CELLS - "".join(view["board"]).count(".")


def _draw_stacks(canvas: Canvas, box: Box, view: Position) -> None:
    panel(canvas, box)
    gap = (box.width - 3 * _TILE) / 4
    for number, stack in enumerate(view["stacks"]):
        _draw_stack(canvas, stack, box.x + gap + number * (_TILE + gap), box.bottom - 42)


def _draw_stack(canvas: Canvas, stack: Sequence[str], x: float, foot: float) -> None:
    height = counted(len(stack), "tile") if stack else "empty"
    canvas.text(height, x + _TILE / 2, foot + 21, 16, FAINT, align="centre")
    place = Box(x, foot - _TILE, _TILE, _TILE)
    if not stack:
        artwork.draw_gap(canvas, place)
        return
    for tile in reversed(stack[1:]):
        edge = "#d9cfba" if tile == "??" else artwork.COLOURS[tile[0]][1]
        canvas.rect(place, edge, 14, stroke=CARD, stroke_width=1.2)
        place = place._replace(y=place.y - _THICKNESS)
    artwork.draw_tile(canvas, stack[0], place.x, place.y, _TILE)
    canvas.spot(f"tile {stack[0]}", place, artwork.tile_label(stack[0]))


def _draw_flips(canvas: Canvas, box: Box, left: int, allowed: int) -> None:
    middle = box.centre[1]
    panel(canvas, box)
    canvas.text(f"{counted(left, 'flip')} left", box.x + 18, middle, 17, bold=True)
    for flip in range(allowed):
        with canvas.placed(box.right - 32 - (allowed - 1 - flip) * 36, middle):
            canvas.circle(0, 0, 15, INK if flip < left else RULE)
            canvas.path("M6.5 3A7 7 0 1 1 5.5-4.5M6.5-9V-3.5H1", stroke=CARD, stroke_width=2.2)
