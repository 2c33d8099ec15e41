"""The text for people that TOWN66 and TOWN66 solo share."""

from town_envs.games.tiles.ui.artwork import tile_label

TILES = (
    "There is one tile for each of six colours (A to F) and six house shapes (1 to 6). The back "
    "of a tile gives away its colour only."
)
PLACING = (
    "The town grows from the top left corner. A new tile goes on an empty plot beside, above or "
    "below another. Its row and its column must not already hold its colour or its shape, "
    "however far away."
)


NOTATION = (
    "A tile is written as its colour and shape, such as C4, and a plot as row,column, counted from "
    "0,0 at the top left. A dot is an empty plot."
)


def tile_on(tile: str, cell: str) -> str:
    row, column = cell.split(",")
    return f"the {tile_label(tile)} at row {row}, column {column}"
