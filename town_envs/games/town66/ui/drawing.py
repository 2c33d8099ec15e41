"""Draws TOWN66: the town, and every seat's hand next to it."""

from collections.abc import Sequence

from town_envs.core.game import Position
from town_envs.games.tiles.ui import artwork
from town_envs.games.tiles.ui.artwork import SIDEBAR
from town_envs.games.town66.options import Options
from town_envs.games.town66.rules import HAND
from town_envs.pictures.canvas import FAINT, INK, NARROW, Box, Canvas
from town_envs.pictures.panels import counted, cube, ordinal, panel, starting_with

_PANEL_HEIGHTS = {2: 134, 3: 128, 4: 96}
_GAP = 8


def draw(view: Position, options: Options, names: Sequence[str]) -> Canvas:
    canvas = Canvas(artwork.WIDTH, artwork.HEIGHT)
    artwork.draw_town(canvas, view["board"])
    artwork.draw_heading(canvas, "TOWN66", _bag(view))
    top, height = SIDEBAR.y + 44, _PANEL_HEIGHTS[options.num_players]
    for seat, name in enumerate(names):
        _draw_seat(canvas, Box(SIDEBAR.x, top, SIDEBAR.width, height), view, seat, name)
        top += height + _GAP
    artwork.draw_tiles_left(canvas, view["board"], SIDEBAR, top)
    return canvas


def draw_narrow(view: Position, options: Options, names: Sequence[str], seat: int) -> Canvas:
    heights = [116] + [84] * (options.num_players - 1)
    column = artwork.below_narrow_town(sum(heights) + _GAP * len(heights) + 146)
    canvas, top = Canvas(NARROW, int(column.bottom) + _GAP), column.y
    artwork.draw_narrow_town(canvas, view["board"])
    for shown, height in zip(starting_with(seat, len(names)), heights, strict=True):
        _draw_seat(canvas, column._replace(y=top, height=height), view, shown, names[shown])
        top += height + _GAP
    canvas.text(_bag(view), column.centre[0], top + 8, 15, FAINT, align="centre")
    artwork.draw_tiles_left(canvas, view["board"], column, top + 24)
    return canvas


def _bag(view: Position) -> str:
    tiles = "".join(view["board"]).count(".") - sum(map(len, view["hands"]))
    return "game over" if view["phase"] == "over" else f"{counted(tiles, 'tile')} in the bag"


def _draw_seat(canvas: Canvas, box: Box, view: Position, seat: int, name: str) -> None:
    is_moving, hand = seat == view["to_move"], view["hands"][seat]
    side = min(box.height - 42, 77)
    line, top = box.y + (box.height - side - 8) / 2, box.bottom - side - min(box.height / 10, 14)
    panel(canvas, box, active=is_moving)
    cube(canvas, box.x + 24, line, 19, seat)
    canvas.text(name, box.x + 42, line, 17, bold=True, room=160)
    colour = INK if is_moving else FAINT
    canvas.text(_status(view, seat), box.right - 14, line, 14, colour, align="right", room=136)
    for slot in range(HAND):
        place = Box(box.x + 14 + slot * (side + 8), top, side, side)
        if slot >= len(hand):
            artwork.draw_gap(canvas, place)
            continue
        artwork.draw_tile(canvas, hand[slot], place.x, place.y, side)
        if "?" not in hand[slot]:
            canvas.spot(f"tile {hand[slot]}", place, artwork.tile_label(hand[slot]))


def _status(view: Position, seat: int) -> str:
    if seat in view["out"]:
        held = counted(len(view["hands"][seat]), "tile")
        return f"out {ordinal(view['out'].index(seat))}, with {held}"
    if seat != view["to_move"]:
        return ""
    if view["phase"] == "discard":
        return "to keep or discard"
    return f"after {counted(view['exchanges'], 'exchange')}" if view["exchanges"] else "to place"
