"""Town Builders' picture: the ring of towns round the pool of characters, and the seats."""

import math
from collections.abc import Sequence

from town_envs.core.game import Position
from town_envs.games.town_builders import cards
from town_envs.games.town_builders.cards import CHARACTER, TOWN, TRADES
from town_envs.games.town_builders.options import COLOUR_NAMES, Character, Options
from town_envs.games.town_builders.scoring import Points, points
from town_envs.pictures.canvas import CARD, FAINT, INK, Box, Canvas
from town_envs.pictures.panels import counted, cube, panel

WIDTH, HEIGHT = 1168, 752
_CENTRE = 408, 374
_RADII = 326, 266
_SQUARENESS = 0.86  # 1 is an ellipse; below it, corners fill out so that eight cards fit
_SIDEBAR = Box(820, 16, 328, 722)
_LAWN, _ROAD = "#e7ead3", "#d3c7ac"
_DOING = {"skill": "to use the skill", "invest": "to invest", "take": "to take a character"}


def held_by(view: Position, options: Options, seat: int) -> Character:
    name = view["players"][seat]["character"]
    return next(character for character in options.characters if character.name == name)


def draw(view: Position, options: Options, names: Sequence[str]) -> Canvas:
    canvas = Canvas(WIDTH, HEIGHT)
    _draw_ring(canvas, view, options)
    _draw_pool(canvas, view, options)
    full = sum(len(town["cubes"]) == sum(options.row_slots) for town in view["towns"])
    note = "game over" if view["phase"] == "over" else f"{full} full; ends at {options.num_players}"
    canvas.text("Town Builders", _SIDEBAR.x + 2, _SIDEBAR.y + 17, 25, bold=True)
    canvas.text(note, _SIDEBAR.right - 2, _SIDEBAR.y + 20, 14, FAINT, align="right")
    pitch, scored = (_SIDEBAR.height - 36) / options.num_players, points(view, options)
    for seat, name in enumerate(names):
        box = Box(0, 0, _SIDEBAR.width, pitch - 8)
        with canvas.placed(_SIDEBAR.x, _SIDEBAR.y + 44 + seat * pitch):
            panel(canvas, box, active=seat == view["to_move"])
            _draw_seat(canvas, box, view, options, seat, name, scored)
    return canvas


def _on_ring(turns: float) -> tuple[float, float]:
    """The point that lies `turns` of the way round, clockwise from the top."""
    across, down = math.sin(turns * math.tau), -math.cos(turns * math.tau)
    return (
        _CENTRE[0] + _RADII[0] * math.copysign(abs(across) ** _SQUARENESS, across),
        _CENTRE[1] + _RADII[1] * math.copysign(abs(down) ** _SQUARENESS, down),
    )


def _draw_ring(canvas: Canvas, view: Position, options: Options) -> None:
    count = len(view["towns"])
    road = "M" + "L".join("{:.1f} {:.1f}".format(*_on_ring(step / 120)) for step in range(120))
    canvas.path(road + "z", _LAWN, stroke=_ROAD, stroke_width=26)
    for step in range(48):
        (x, y), (ahead_x, ahead_y) = _on_ring(step / 48), _on_ring(step / 48 + 0.002)
        heading = math.degrees(math.atan2(ahead_y - y, ahead_x - x))
        transform = f"translate({x:.1f} {y:.1f}) rotate({heading:.0f})"
        canvas.path("M-3-5L3 0L-3 5", stroke=CARD, stroke_width=2.5, transform=transform)
    for number, town in enumerate(view["towns"]):
        x, y = _on_ring(number / count)
        with canvas.placed(x - TOWN.width / 2, y - TOWN.height / 2):
            cards.draw_town(canvas, number, town, options)


def _draw_pool(canvas: Canvas, view: Position, options: Options) -> None:
    held = {player["character"] for player in view["players"]}
    pool = [character for character in options.characters if character.name not in held]
    columns = 1 if len(pool) <= 6 else 2
    rows = math.ceil(len(pool) / columns)
    scale = min(1.05, 4.2 / rows) if columns == 1 else 0.64
    across, down = (CHARACTER.width + 7) * scale, (CHARACTER.height + 7) * scale
    left, top = _CENTRE[0] - columns * across / 2 + 3, _CENTRE[1] - rows * down / 2 + 10
    canvas.text("Characters to take", _CENTRE[0], top - 16, 14, FAINT, align="centre")
    for place, character in enumerate(pool):
        with canvas.placed(left + place % columns * across, top + place // columns * down, scale):
            cards.draw_character(canvas, character)


def _draw_seat(
    canvas: Canvas, box: Box, view: Position, options: Options, seat: int, name: str, scored: Points
) -> None:
    player, right = view["players"][seat], box.width - 14
    extra_lines = int(box.height - 125) // 30
    air = (box.height - 125 - 28 * min(extra_lines, 2)) / 4
    y = 19 + air
    cube(canvas, 23, y, 19, seat)
    canvas.text(name, 41, y, 17, bold=True, room=108)
    if seat == view["to_move"]:
        canvas.text(_DOING[view["phase"]], right - 60, y, 12.5, align="right", room=100)
    canvas.text(f"{scored.total[seat]} pt", right, y, 17, bold=True, align="right", room=52)
    with canvas.placed(12, y := y + 17 + air):
        cards.draw_character(canvas, held_by(view, options, seat))
    y += CHARACTER.height + 16 + air
    canvas.text(f"{player['hand']} in hand", 14, y, 13.5, INK)
    for place in range(player["hand"]):
        cube(canvas, 98 + place * min(19, 124 / player["hand"]), y, 15, seat)
    canvas.text(f"{player['stock']} in stock", right, y, 13.5, FAINT, align="right")
    if extra_lines >= 1:
        _draw_colours(canvas, right, y + 28, scored, seat)
    if extra_lines >= 2:
        from_towns = scored.by_town[seat, :, 2].sum()
        parts = f"{player['vp']} gained + {from_towns} from towns + {scored.bonus[seat]} bonus"
        canvas.text(parts, 14, y + 56, 13.5, FAINT)


def _draw_colours(canvas: Canvas, right: float, y: float, scored: Points, seat: int) -> None:
    for place, count in enumerate(scored.cubes_by_colour[seat]):
        _, colour, emblem = TRADES[COLOUR_NAMES[place]]
        with canvas.placed(22 + place * 46, y, 0.85):
            canvas.path(emblem, stroke=colour, stroke_width=2.4)
        canvas.text(str(count), 35 + place * 46, y, 13.5, bold=True)
    placed = counted(int(scored.cubes_by_colour[seat].sum()), "cube")
    canvas.text(f"{placed} placed", right, y, 13.5, FAINT, align="right")
