"""Draws Town Builders: the ring of towns, the available characters, and a panel for each player."""

import math
from collections.abc import Sequence

from town_envs.core.game import Position
from town_envs.games.town_builders.options import COLOUR_NAMES, Character, Options
from town_envs.games.town_builders.ui import cards, ending
from town_envs.games.town_builders.ui.cards import CHARACTER, TOWN, TRADES
from town_envs.games.town_builders.ui.scoring import Points, points
from town_envs.pictures.canvas import ALARM, CARD, FAINT, INK, NARROW, Box, Canvas
from town_envs.pictures.panels import counted, cube, panel, starting_with

WIDTH, HEIGHT = 1168, 752
_CENTRE = 408, 374
_RADII = 326, 266
_SQUARENESS = 0.86  # 1 gives an ellipse. Less gives fuller corners, so that eight cards fit.
_SIDEBAR = Box(820, 16, 328, 722)
_LAWN, _ROAD = "#e7ead3", "#d3c7ac"
_DOING = {"skill": "to use the skill", "invest": "to invest", "take": "to take a character"}
_NAME_HEIGHT, _LINE_HEIGHT = 30, 21
_COMPACT_SEAT = _NAME_HEIGHT + CHARACTER.height + 2 * _LINE_HEIGHT + 10


def draw(view: Position, options: Options, names: Sequence[str]) -> Canvas:
    canvas = Canvas(WIDTH, HEIGHT)
    _draw_ring(canvas, view, options)
    _draw_pool(canvas, view, options)
    canvas.text("Town Builders", _SIDEBAR.x + 2, _SIDEBAR.y + 14, 25, bold=True)
    _draw_clock(canvas, view, options, _SIDEBAR.x + 2, _SIDEBAR.y + 43, _SIDEBAR.width - 4)
    pitch, scored = (_SIDEBAR.height - 52) / options.num_players, points(view, options)
    for seat, name in enumerate(names):
        box = Box(0, 0, _SIDEBAR.width, pitch - 8)
        with canvas.placed(_SIDEBAR.x, _SIDEBAR.y + 60 + seat * pitch):
            _draw_seat(canvas, box, view, options, seat, name, scored)
    return canvas


def draw_narrow(view: Position, options: Options, names: Sequence[str], seat: int) -> Canvas:
    """Draw for a phone screen: the towns, then the available characters, then the players."""
    pool, scored = _pool(view, options), points(view, options)
    columns = math.ceil(len(view["towns"]) / 2)
    scale = (NARROW - 8) / (columns * (TOWN.width + 10))
    card = TOWN._replace(height=max(TOWN.height, 160 / scale))
    pool_top = 2 * card.height * scale + 46
    across, down = (NARROW - 10) / 2, CHARACTER.height + 8
    seats_top = pool_top + math.ceil(len(pool) / 2) * down
    box = Box(0, 0, NARROW - 16, _COMPACT_SEAT + 4)
    canvas = Canvas(NARROW, math.ceil(seats_top + len(names) * (box.height + 8)))
    _draw_clock(canvas, view, options, 10, 11, NARROW - 20)
    with canvas.placed(4, 26, scale):
        _draw_two_rows(canvas, view, options, columns, card)
    for place, character in enumerate(pool):
        with canvas.placed(8 + place % 2 * across, pool_top + place // 2 * down):
            cards.draw_character(canvas, character, across - 6)
    for place, shown in enumerate(starting_with(seat, len(names))):
        with canvas.placed(8, seats_top + place * (box.height + 8)):
            _draw_seat(canvas, box, view, options, shown, names[shown], scored)
    return canvas


def _draw_clock(
    canvas: Canvas, view: Position, options: Options, x: float, y: float, room: float
) -> None:
    """Draw a line of text with the largest number of turns left and the number of full towns."""
    words, is_near = "game over", bool(ending.warning(view, options))
    if view["phase"] != "over":
        turns = counted(ending.max_turns_left(view, options), "turn")
        full = f"{ending.full_towns(view, options)} of {options.num_players} towns full"
        words = f"{turns} left at most · {'last round' if view.get('ending') else full}"
    canvas.text(words, x, y, 14.5, ALARM if is_near else FAINT, bold=is_near, room=room)


def _draw_two_rows(
    canvas: Canvas, view: Position, options: Options, columns: int, card: Box
) -> None:
    across, down = card.width + 10, card.height + 12
    corners = [(5 + column * across, 0.0) for column in range(columns)]
    corners += [(x, down) for x, _ in reversed(corners)]
    middles = [(x + card.width / 2, y + card.height / 2) for x, y in corners]
    road = "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in middles)
    canvas.path(road + "z", stroke=_ROAD, stroke_width=26)
    for (x, y), (next_x, next_y) in zip(middles, [*middles[1:], middles[0]], strict=True):
        _draw_arrow(canvas, (x + next_x) / 2, (y + next_y) / 2, next_x - x, next_y - y, INK)
    for number, (town, corner) in enumerate(zip(view["towns"], corners, strict=False)):
        with canvas.placed(*corner):
            cards.draw_town(canvas, number, town, options, card)


def _draw_arrow(canvas: Canvas, x: float, y: float, across: float, down: float, ink: str) -> None:
    transform = f"translate({x:.1f} {y:.1f}) rotate({math.degrees(math.atan2(down, across)):.0f})"
    canvas.path("M-3-5L3 0L-3 5", stroke=ink, stroke_width=2.5, transform=transform)


def _on_ring(turns: float) -> tuple[float, float]:
    """Return the point on the ring of towns that is `turns` of a circle clockwise from the top."""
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
        _draw_arrow(canvas, x, y, ahead_x - x, ahead_y - y, CARD)
    for number, town in enumerate(view["towns"]):
        x, y = _on_ring(number / count)
        with canvas.placed(x - TOWN.width / 2, y - TOWN.height / 2):
            cards.draw_town(canvas, number, town, options)


def _pool(view: Position, options: Options) -> list[Character]:
    held = {player["character"] for player in view["players"]}
    return [character for character in options.characters if character.name not in held]


def _draw_pool(canvas: Canvas, view: Position, options: Options) -> None:
    pool = _pool(view, options)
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
    lines = 3 if box.height >= _COMPACT_SEAT + 2 * _LINE_HEIGHT else 2
    scale = min(1, 1 - (_COMPACT_SEAT - box.height) / CHARACTER.height)  # of the character's card
    air = max(box.height - _COMPACT_SEAT - (lines - 2) * _LINE_HEIGHT, 0) / (lines + 3)
    y = 17 + air
    panel(canvas, box, active=seat == view["to_move"])
    cube(canvas, 23, y, 19, seat)
    canvas.text(name, 41, y, 17, bold=True, room=box.width - 220)
    if seat == view["to_move"]:
        canvas.text(_DOING[view["phase"]], right - 60, y, 12.5, align="right", room=100)
    canvas.text(f"{scored.total[seat]} pt", right, y, 17, bold=True, align="right", room=52)
    with canvas.placed(12, y := _NAME_HEIGHT + 1 + 2 * air, scale):
        cards.draw_character(canvas, ending.held_by(view, options, seat), (box.width - 24) / scale)
    y += scale * CHARACTER.height + 14 + air
    hand, stock = f"{player['hand']} in hand", f"{player['stock']} in stock"
    if lines == 2:
        canvas.text(f"{hand}, {stock}", 14, y, 13.5, room=140)
        _draw_colours(canvas, right + 12 - 42 * options.colours, y, scored, seat)
    else:
        canvas.text(hand, 14, y, 13.5)
        for place in range(player["hand"]):
            cube(canvas, 98 + place * min(19, 124 / player["hand"]), y, 15, seat)
        canvas.text(stock, right, y, 13.5, FAINT, align="right")
        _draw_colours(canvas, 14, y := y + _LINE_HEIGHT + air, scored, seat)
        placed = counted(int(scored.cubes_by_colour[seat].sum()), "cube")
        canvas.text(f"{placed} placed", right, y, 13.5, FAINT, align="right")
    points_by_source = (
        f"{scored.start[seat]} start + {scored.from_skills[seat]} skills + "
        f"{scored.by_town[seat, :, 2].sum()} towns + {scored.bonus[seat]} bonus"
    )
    canvas.text(points_by_source, 14, y + _LINE_HEIGHT + air, 13.5, FAINT)


def _draw_colours(canvas: Canvas, left: float, y: float, scored: Points, seat: int) -> None:
    for place, count in enumerate(scored.cubes_by_colour[seat]):
        trade, colour, emblem = TRADES[COLOUR_NAMES[place]]
        label = f"seat {seat} in {trade.lower()}: {counted(count, 'cube')}"
        with canvas.placed(left + place * 42, y, aria_label=label):
            with canvas.placed(8, 0, 0.85):
                canvas.path(emblem, stroke=colour, stroke_width=2.4)
            canvas.text(str(count), 21, 0, 13.5, bold=True)
