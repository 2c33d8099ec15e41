"""Tiles, the 6x6 town, ranks and rewards."""

TILES = [colour + shape for colour in "ABCDEF" for shape in "123456"]
CELLS = [(row, column) for row in range(6) for column in range(6)]


def read_board(board):
    """Map each occupied (row, column) to its entry, such as `C4` or `C4*`."""
    return {
        (row, column): entry
        for row, line in enumerate(board)
        for column, entry in enumerate(line.split(" "))
        if entry != "."
    }


def write_board(town):
    return [" ".join(town.get((row, column), ".") for column in range(6)) for row in range(6)]


def read_cell(text):
    row, column = text.split(",")
    return int(row), int(column)


def write_cell(cell):
    return f"{cell[0]},{cell[1]}"


def is_face_down(entry):
    return entry.endswith("*")


def share_an_edge(cell, other):
    return abs(cell[0] - other[0]) + abs(cell[1] - other[1]) == 1


def building_sites(town):
    if not town:
        return [(0, 0)]
    empty = [cell for cell in CELLS if cell not in town]
    return [cell for cell in empty if any(share_an_edge(cell, other) for other in town)]


def in_line_with(cell, town):
    return [entry for (row, column), entry in town.items() if row == cell[0] or column == cell[1]]


def colour_fits(tile, cell, town):
    return all(entry[0] != tile[0] for entry in in_line_with(cell, town))


def shape_fits(tile, cell, town):
    return all(is_face_down(entry) or entry[1] != tile[1] for entry in in_line_with(cell, town))


def ranks_by(merits):
    return [sum(other > merit for other in merits) for merit in merits]


def final_rewards(ranks, scheme):
    seats = len(ranks)
    if scheme == "rank":
        below = [sum(other > rank for other in ranks) for rank in ranks]
        above = [sum(other < rank for other in ranks) for rank in ranks]
        return [(below[seat] - above[seat]) / (seats - 1) for seat in range(seats)]
    winners = ranks.count(0)
    if winners == seats:
        return [0.0] * seats
    return [1 / winners if rank == 0 else -1 / (seats - winners) for rank in ranks]
