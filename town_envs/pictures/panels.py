"""Colours and shapes that the pictures of all games share."""

from town_envs.pictures.canvas import CARD, INK, RULE, Box, Canvas, mixed

SEAT_COLOURS = (
    "#f59e2e",
    "#6a4bc4",
    "#5fcbe3",
    "#33354a",
    "#fbe3ec",
    "#8a5a2b",
    "#b5d95a",
    "#9aa0ad",
)


def panel(canvas: Canvas, box: Box, *, active: bool = False) -> None:
    edge = {"stroke": INK, "stroke_width": 2.5} if active else {"stroke": RULE, "stroke_width": 1.5}
    canvas.rect(box, CARD, 14, **edge)


def cube(canvas: Canvas, x: float, y: float, side: float, seat: int) -> None:
    """Draw a seat's piece, centred on `x`, `y`, with the seat's colour and number."""
    colour = SEAT_COLOURS[seat]
    shade = mixed(colour, "#000000", 0.32)
    face = Box(x - side / 2, y - side / 2, side, side)
    canvas.rect(face, shade, side / 5, stroke=shade, stroke_width=side / 14)
    canvas.rect(face._replace(height=side * 0.87), colour, side / 5)
    digit = lettering_on(colour)
    canvas.text(str(seat), x, y - side * 0.06, side * 0.64, digit, bold=True, align="centre")


def lettering_on(colour: str) -> str:
    """Return a text colour that is readable on this background."""
    red, green, blue = bytes.fromhex(colour[1:])
    return INK if 0.3 * red + 0.59 * green + 0.11 * blue > 150 else CARD


def starting_with(seat: int, seats: int) -> list[int]:
    return [(seat + step) % seats for step in range(seats)]


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def ordinal(place: int) -> str:
    """Return `1st` for place 0, `2nd` for place 1, and so on up to the number of seats."""
    return f"{place + 1}{('st', 'nd', 'rd', 'th')[min(place, 3)]}"
