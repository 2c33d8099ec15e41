"""Draws the town cards and the character cards of Town Builders, at the origin of the canvas."""

import textwrap
from collections.abc import Mapping
from typing import Any

from town_envs.games.town_builders.options import Character, Options
from town_envs.pictures.canvas import CARD, FAINT, INK, RULE, Box, Canvas, mixed
from town_envs.pictures.panels import cube, lettering_on

TOWN = Box(0, 0, 128, 188)
CHARACTER = Box(0, 0, 304, 56)

# A name, a colour, and an emblem in a square from -10 to 10.
TRADES = {
    "red": ("Farming", "#cf4a32", "M0 9V-9M0-2L-5-7M0-2L5-7M0 4L-6-2M0 4L6-2"),
    "blue": ("Industry", "#2f62d0", "M-8 8V-3L-2 1V-3L4 1V-8H8V8z"),
    "green": ("Arts", "#23866f", "M-2 5V-7L7-9V3M-2 5a2.6 2.6 0 1 1 0-.1M7 3a2.6 2.6 0 1 1 0-.1"),
    "yellow": ("Yellow", "#f8cd45", "M0-8L8 0L0 8L-8 0z"),
}

# What a skill does, and its emblem.
SKILLS = {
    "none": ("Has no special skill", "M-6 0H6"),
    "vp": (
        "Gains 1 point as the turn begins",
        "M0-9L2.7-3L9-2.5L4.2 2L5.6 8.4L0 5L-5.6 8.4L-4.2 2L-9-2.5L-2.7-3z",
    ),
    "cubes": ("Takes 2 more cubes from stock", "M-9-1H-1V7H-9zM1-7H9V1H1z"),
    "anywhere": (
        "Invests in any different towns",
        "M0 9V-9M-3-6L0-9L3-6M0 6L-8-2M-8 2V-2H-4M0 6L8-2M8 2V-2H4",
    ),
    "same_town": ("May invest in the same town again", "M6.5 3A7 7 0 1 1 5.5-4.5M6.5-9V-3.5H1"),
    "extend": ("First puts a cube on an extension", "M-8 8V-1L0-9L8-1V8zM0-1V5M-3 2H3"),
    "move": ("First moves a town's last cube", "M-9 3H-3V9H-9zM-6-1Q-2-12 7 0M8-6V1H1"),
    "swap": ("First swaps two neighbouring cubes", "M-8-4H8L4-8M8 4H-8L-4 8"),
}

_HEADER, _FOOTER = 30, 28
_SLOT = "#ebe4d4"


def town_name(number: int, town: Mapping[str, Any]) -> str:
    return f"town {number} ({TRADES[town['colour']][0].lower()})"


def draw_town(
    canvas: Canvas, number: int, town: Mapping[str, Any], options: Options, card: Box = TOWN
) -> None:
    """Draw a town card in the box `card`, which must be as wide as `TOWN` and may be taller."""
    trade, colour, emblem = TRADES[town["colour"]]
    lettering = lettering_on(colour)
    canvas.rect(card._replace(y=3), mixed(RULE, INK, 0.12), 12)
    canvas.rect(card, colour, 12)
    canvas.rect(Box(3, _HEADER, TOWN.width - 6, card.height - _HEADER - 3), CARD, 9)
    canvas.text(f"{number} {trade}", 10, 15.5, 15.5, lettering, bold=True)
    with canvas.placed(TOWN.width - 17, 15.5, 0.9):
        canvas.path(emblem, stroke=lettering, stroke_width=2)
    canvas.spot(f"town {number}", card, town_name(number, town))
    _draw_slots(canvas, number, town["cubes"], mixed(colour, CARD, 0.84), options, card)
    _draw_extension(canvas, number, town["extension"], card)


def _draw_slots(
    canvas: Canvas, town: int, cubes: list[int], tint: str, options: Options, card: Box
) -> None:
    places, top = options.slot_places, _HEADER + 4
    height = (card.height - _FOOTER - top - 1) / len(options.row_slots)
    width = min(76 / max(options.row_slots), height + 8)
    side = min(width - 3, height - 4, 28)
    paying_row = places[len(cubes) - 1][0] if cubes else None
    for row, points in enumerate(options.row_vp):
        pays, y = row == paying_row, top + row * height
        if pays:
            canvas.rect(Box(7, y, TOWN.width - 14, height), tint, 6)
        size, colour = min(height * 0.8, 13), INK if pays else FAINT
        label = f"{points} pt"
        canvas.text(label, 116, y + height / 2, size, colour, bold=pays, align="right", room=28)
    for slot, (row, column) in enumerate(places):
        x, y = 11 + (column + 0.5) * width, top + (row + 0.5) * height
        box = Box(x - side / 2, y - side / 2, side, side)
        if slot < len(cubes):
            cube(canvas, x, y, side, cubes[slot])
            label = f"seat {cubes[slot]}'s cube in slot {slot} of town {town}"
        else:
            canvas.rect(box, _SLOT, side / 5)
            label = f"empty slot {slot} of town {town}"
        canvas.spot(f"slot {town} {slot}", box, label, tag=str(slot))


def _draw_extension(canvas: Canvas, town: int, cubes: list[int], card: Box) -> None:
    strip = Box(8, card.height - _FOOTER + 2, TOWN.width - 16, _FOOTER - 8)
    canvas.rect(strip, "none", 6, stroke=RULE, stroke_width=1.3, stroke_dasharray="3 3")
    canvas.spot(f"extension {town}", strip, f"the extension of town {town}")
    middle = strip.centre[1]
    if not cubes:
        canvas.text(
            "extension", strip.centre[0], middle, 11, mixed(FAINT, CARD, 0.3), align="centre"
        )
    elif len(cubes) <= 6:
        for place, owner in enumerate(cubes):
            cube(canvas, strip.x + 11 + place * 18, middle, 15, owner)
    else:
        for place, owner in enumerate(dict.fromkeys(cubes)):
            x = strip.x + 7 + place * 22
            cube(canvas, x, middle, 10, owner)
            canvas.text(str(cubes.count(owner)), x + 6.5, middle, 10, bold=True, room=10)


def draw_character(canvas: Canvas, character: Character, width: float = CHARACTER.width) -> None:
    """Draw a character card. Its icon is left out if `width` is below `CHARACTER.width`."""
    (effect, emblem), card = SKILLS[character.skill], CHARACTER._replace(width=width)
    canvas.rect(card, "#fbf3df", 10, stroke="#e0cfa4", stroke_width=1.5)
    if width >= CHARACTER.width:
        left, top = 56, 18
        with canvas.placed(28, 28, 1.1):
            canvas.circle(0, 0, 17, INK)
            canvas.path(emblem, stroke="#fbe6ae", stroke_width=1.8)
        canvas.text(effect, left, 39, 13.5, FAINT, room=width - 66)
    else:
        left, top = 10, 14
        for number, line in enumerate(textwrap.wrap(effect, 28)):
            canvas.text(line, left, 31 + 14 * number, 12.5, FAINT, room=width - 20)
    canvas.text(character.name.capitalize(), left, top, 16, bold=True, room=width - left - 82)
    canvas.text(f"invests {character.invest}", width - 12, top, 14, bold=True, align="right")
    label = f"{character.name}: invests {character.invest}. {effect}"
    canvas.spot(f"character {character.name}", card, label)
