"""TOWN66 for 2 to 4 players."""

from copy import deepcopy
from itertools import combinations

from tests.naive.common import (
    TILES,
    building_sites,
    colour_fits,
    final_rewards,
    ranks_by,
    read_board,
    read_cell,
    shape_fits,
    write_board,
    write_cell,
)

DEFAULTS = {"num_players": 2, "max_exchanges": 10, "draw_after_last_tile": True, "reward": "rank"}


def bag(position):
    elsewhere = list(read_board(position["board"]).values())
    for hand in position["hands"]:
        elsewhere += hand
    return [tile for tile in TILES if tile not in elsewhere]


def is_over(position, options):
    return position["phase"] == "over"


def legal_moves(position, options):
    if is_over(position, options):
        return []
    hand = position["hands"][position["to_move"]]
    if position["phase"] == "discard":
        return sorted(["keep"] + [f"discard {tile}" for tile in hand])

    town = read_board(position["board"])
    moves = [
        f"place {tile} {write_cell(cell)}"
        for cell in building_sites(town)
        for tile in hand
        if colour_fits(tile, cell, town) and shape_fits(tile, cell, town)
    ]
    if not moves:
        moves.append("retire")
    if bag(position) and position["exchanges"] < options["max_exchanges"]:
        for a, b, c in combinations(sorted(hand), 3):
            if a[0] == b[0] == c[0] or a[1] == b[1] == c[1]:
                moves.append(f"exchange {a} {b} {c}")
    return sorted(moves)


def after(position, move, options, outcome=None):
    """Play `move`. Tiles drawn are those that `outcome` shows, provided they could be drawn."""
    position = deepcopy(position)
    seat = position["to_move"]
    hand = position["hands"][seat]
    verb, *words = move.split(" ")
    position["exchanges"] = position["exchanges"] + 1 if verb == "exchange" else 0

    if verb == "exchange":
        for tile in words:
            hand.remove(tile)
        draw(position, 3, outcome)
    elif verb == "place":
        tile, cell = words
        hand.remove(tile)
        position["board"] = write_board(read_board(position["board"]) | {read_cell(cell): tile})
        if bag(position) and (hand or options["draw_after_last_tile"]):
            draw(position, 1, outcome)
            position["phase"] = "discard"
        else:
            end_turn(position)
    elif verb == "discard":
        hand.remove(words[0])
        end_turn(position)
    elif verb == "keep":
        end_turn(position)
    elif verb == "retire":
        end_turn(position, retired=True)
    else:
        raise ValueError(f"unknown move {move!r}")
    return position


def draw(position, count, outcome):
    seat = position["to_move"]
    hand = position["hands"][seat]
    available = bag(position)
    if len(available) == count:
        drawn = available
    else:
        drawn = sorted(set(outcome["hands"][seat]) - set(hand))
    if len(drawn) != count or any(tile not in available for tile in drawn):
        raise AssertionError(f"{drawn} is not a draw of {count} from {available}")
    position["hands"][seat] = sorted(hand + drawn)


def end_turn(position, retired=False):
    seat = position["to_move"]
    if retired or not position["hands"][seat]:
        position["out"].append(seat)
    seats = len(position["hands"])
    clockwise = [(seat + step) % seats for step in range(1, seats + 1)]
    still_in = [other for other in clockwise if other not in position["out"]]
    if still_in:
        position.update(to_move=still_in[0], phase="place")
    else:
        position.update(to_move=None, phase="over")


def scores(position, options):
    return [len(hand) for hand in position["hands"]]


def ranks(position, options):
    out = position["out"]
    merits = []
    for seat, hand in enumerate(position["hands"]):
        # A seat that is still in will go out later than all who have.
        lateness = out.index(seat) if seat in out else len(out)
        merits.append((-len(hand), lateness))
    return ranks_by(merits)


def rewards(before, position, options):
    if not is_over(position, options):
        return [0.0] * options["num_players"]
    return final_rewards(ranks(position, options), options["reward"])


def is_possible_deal(position, options):
    first_tile = read_board(position["board"]).get((0, 0))
    hands = position["hands"]
    dealt = [first_tile] + [tile for hand in hands for tile in hand]
    return (
        all(tile in TILES for tile in dealt)
        and len(set(dealt)) == len(dealt)
        and [len(hand) for hand in hands] == [4] * options["num_players"]
        and position
        == {
            "game": "town66",
            "board": write_board({(0, 0): first_tile}),
            "hands": [sorted(hand) for hand in hands],
            "out": [],
            "to_move": 0,
            "phase": "place",
            "exchanges": 0,
        }
    )
