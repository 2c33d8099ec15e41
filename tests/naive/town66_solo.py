"""TOWN66 solo."""

from copy import deepcopy

from tests.naive.common import (
    TILES,
    building_sites,
    colour_fits,
    is_face_down,
    read_board,
    read_cell,
    shape_fits,
    write_board,
    write_cell,
)

DEFAULTS = {"flips": 2}


def is_over(position, options):
    return not legal_moves(position, options)


def legal_moves(position, options):
    town = read_board(position["board"])
    tops = [stack[0] for stack in position["stacks"] if stack]
    flips_left = options["flips"] - sum(is_face_down(entry) for entry in town.values())

    moves = []
    for cell in building_sites(town):
        for tile in tops:
            if colour_fits(tile, cell, town) and shape_fits(tile, cell, town):
                moves.append(f"place {tile} {write_cell(cell)}")
            if colour_fits(tile, cell, town) and flips_left > 0 and town:
                moves.append(f"place-down {tile} {write_cell(cell)}")
    if moves and flips_left > 0:
        moves += [f"flip {write_cell(cell)}" for cell in town if not is_face_down(town[cell])]
    return sorted(moves)


def after(position, move, options, outcome=None):
    position = deepcopy(position)
    town = read_board(position["board"])
    verb, *words = move.split(" ")
    if verb == "flip":
        town[read_cell(words[0])] += "*"
    elif verb in ("place", "place-down"):
        tile, cell = words
        [stack] = [stack for stack in position["stacks"] if stack[:1] == [tile]]
        stack.pop(0)
        town[read_cell(cell)] = tile if verb == "place" else tile + "*"
    else:
        raise ValueError(f"unknown move {move!r}")
    position["board"] = write_board(town)
    return position


def scores(position, options):
    return [len(read_board(position["board"]))]


def ranks(position, options):
    return [0]


def rewards(before, position, options):
    return [float(scores(position, options)[0] - scores(before, options)[0])]


def is_possible_deal(position, options):
    stacks = position["stacks"]
    return (
        [len(stack) for stack in stacks] == [12, 12, 12]
        and sorted(tile for stack in stacks for tile in stack) == TILES
        and position == {"game": "town66_solo", "board": write_board({}), "stacks": stacks}
    )
