"""Draws the tiles and the town.

A tile is given by a name such as `C4`, or such as `C?` if only its colour is visible.
"""

from collections.abc import Sequence

from town_envs.games.tiles.notation import TILE_NAMES
from town_envs.games.tiles.town import SIDE
from town_envs.pictures.canvas import CARD, FAINT, INK, NARROW, Box, Canvas, mixed
from town_envs.pictures.panels import lettering_on, panel

WIDTH, HEIGHT = 1008, 624
SIDEBAR = Box(628, 20, 360, 584)

COLOURS = {
    "A": ("red", "#d8492f"),
    "B": ("yellow", "#f8cd45"),
    "C": ("green", "#36a58b"),
    "D": ("sky", "#9bd7fa"),
    "E": ("blue", "#2f62d0"),
    "F": ("plum", "#642a58"),
}

# Each shape's name, and its walls, roof and openings as SVG paths in a 100 by 100 square.
SHAPES = {
    "1": (
        "cottage",
        "M27 50H73V80H27zM62 23H70V44H62z",
        "M18 52L50 22L82 52z",
        "M35 80V62H46V80zM55 61H65V70H55z",
    ),
    "2": (
        "tower",
        "M37 32H63L65 80H35z",
        "M32 14H40V21H46V14H54V21H60V14H68V34H32z",
        "M47 43H53V55H47zM44 80V70a6 6 0 0 1 12 0V80z",
    ),
    "3": (
        "dome",
        "M20 60H80V80H20zM50 30V19L61 22.5L50 26",
        "M20 60a30 30 0 0 1 60 0z",
        "M44 80V73a6 6 0 0 1 12 0V80zM28 67H35V73H28zM65 67H72V73H65z",
    ),
    "4": (
        "tent",
        "M50 22L82 80H18zM44 12L50 22L56 12L50 22",
        "M50 22L63.2 46H36.8z",
        "M50 56L61 80H39z",
    ),
    "5": (
        "factory",
        "M18 54H82V80H18z",
        "M18 54V36L35 48V36L52 48V36L69 48V20H80L82 54z",
        "M26 63H35V71H26zM45 63H54V71H45zM64 63H73V80H64z",
    ),
    "6": (
        "windmill",
        "M43 42H57L63 80H37z",
        "M50 40L68 13L78 23zM50 40L77 58L67 68zM50 40L32 67L22 57zM50 40L23 22L33 12z",
        "M46 80V73a4 4 0 0 1 8 0V80zM47 40a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
    ),
}

_LAWN, _PLOT = "#dfe3c8", "#edefdc"
_TOWN = Box(44, 44, 560, 560)
_PITCH, _TILE = 91, 85


def tile_label(tile: str) -> str:
    """Return a label such as `red tower (A2)`, or `red tile` if the tile's shape is hidden."""
    colour = COLOURS[tile[0]][0]
    return f"{colour} tile" if tile[1] == "?" else f"{colour} {SHAPES[tile[1]][0]} ({tile[:2]})"


def cells(board: Sequence[str]) -> dict[str, str]:
    """Map each cell's name, such as `2,3`, to the name of its tile, or to `.` if it is empty."""
    return {
        f"{row},{column}": entry
        for row, line in enumerate(board)
        for column, entry in enumerate(line.split())
    }


def draw_tile(canvas: Canvas, tile: str, x: float, y: float, side: float) -> None:
    colour = COLOURS[tile[0]][1]
    shade, lettering = mixed(colour, "#14101f", 0.62), lettering_on(colour)
    with canvas.placed(x, y, side / 100):
        canvas.rect(Box(0, 4, 100, 96), mixed(colour, shade, 0.45), 14)
        canvas.rect(Box(0, 0, 100, 95), colour, 14)
        if tile[1] == "?" or tile.endswith("*"):
            pattern = mixed(colour, lettering, 0.3)
            canvas.rect(Box(9, 9, 82, 77), "none", 8, stroke=pattern, stroke_width=2.5)
            canvas.path("M50 16L84 47.5L50 79L16 47.5z", stroke=pattern, stroke_width=2.5)
            name = tile.rstrip("?*")
            canvas.text(name, 50, 47.5, 38 - 7 * len(name), lettering, bold=True, align="centre")
            return
        _, walls, roof, openings = SHAPES[tile[1]]
        is_labelled = side > 45
        with canvas.placed(*((7, -1, 0.92) if is_labelled else (0, 0, 1))):
            canvas.path(walls, CARD, stroke=shade, stroke_width=3)
            canvas.path(roof, mixed(colour, CARD, 0.68), stroke=shade, stroke_width=3)
            canvas.path(openings, shade)
        if is_labelled:
            canvas.text(tile, 9, 84, 14, lettering, bold=True)


def draw_gap(canvas: Canvas, box: Box) -> None:
    """Draw an empty place for a tile."""
    canvas.rect(box, "#f3eee2", box.width * 0.14)


def draw_town(canvas: Canvas, board: Sequence[str]) -> None:
    canvas.rect(_TOWN, _LAWN, 20)
    for line in range(SIDE):
        middle = _TOWN.x + 10 + line * _PITCH + _TILE / 2
        canvas.text(str(line), middle, 27, 15, FAINT, align="centre")
        canvas.text(str(line), 27, middle, 15, FAINT, align="centre")
    for number, (cell, entry) in enumerate(cells(board).items()):
        row, column = divmod(number, SIDE)
        box = Box(_TOWN.x + 10 + column * _PITCH, _TOWN.y + 10 + row * _PITCH, _TILE, _TILE)
        if entry == ".":
            canvas.rect(box, _PLOT, 12)
        else:
            draw_tile(canvas, entry, box.x, box.y, _TILE)
        content = (
            "empty" if entry == "." else tile_label(entry) + ", face down" * entry.endswith("*")
        )
        canvas.spot(f"cell {cell}", box, f"row {row}, column {column}: {content}")


def draw_narrow_town(canvas: Canvas, board: Sequence[str]) -> None:
    with canvas.placed(-8, -8, NARROW / _TOWN.right):
        draw_town(canvas, board)


def below_narrow_town(height: float) -> Box:
    return Box(8, NARROW, NARROW - 16, height)


def draw_heading(canvas: Canvas, title: str, note: str) -> None:
    canvas.text(title, SIDEBAR.x + 2, SIDEBAR.y + 16, 27, INK, bold=True)
    canvas.text(note, SIDEBAR.right - 2, SIDEBAR.y + 19, 15, FAINT, align="right")


def draw_tiles_left(canvas: Canvas, board: Sequence[str], column: Box, top: float) -> None:
    """Draw every tile that is not in the town yet, between `top` and the bottom of `column`."""
    box = column._replace(y=top, height=column.bottom - top)
    placed = {entry[:2] for entry in cells(board).values()} - {"."}
    panel(canvas, box)
    if box.height > 200:
        columns, pitch = SIDE, min((box.height - 24) / SIDE, 36)
        left, first = box.right - 12 - SIDE * pitch, box.centre[1] - 3 * pitch + 1.5
        middle = (box.x + left) / 2
        left_over = str(len(TILE_NAMES) - len(placed))
        canvas.text(left_over, middle, box.centre[1] - 20, 46, bold=True, align="centre")
        canvas.text("tiles not yet", middle, box.centre[1] + 18, 14, FAINT, align="centre")
        canvas.text("in the town", middle, box.centre[1] + 37, 14, FAINT, align="centre")
    else:
        columns, pitch = 2 * SIDE, 28
        left, first = box.centre[0] - SIDE * pitch + 1.5, box.centre[1] - 30
        canvas.text("Not yet in the town", left, first - 13, 13, FAINT)
    for number, tile in enumerate(TILE_NAMES):
        row, across = divmod(number, columns)
        place = Box(left + across * pitch, first + row * pitch, pitch - 3, pitch - 3)
        if tile in placed:
            draw_gap(canvas, place)
        else:
            draw_tile(canvas, tile, place.x, place.y, place.width)
