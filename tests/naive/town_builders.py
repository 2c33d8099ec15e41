"""Town Builders."""

from copy import deepcopy
from itertools import combinations

from tests.naive.common import final_rewards, ranks_by, share_an_edge

COLOURS = ["red", "blue", "green", "yellow"]
DEFAULTS = {
    "num_players": 3,
    "start_cubes": 2,
    "row_slots": [2, 2, 2, 2, 2],
    "row_vp": [1, 2, 3, 4, 5],
    "colours": 3,
    "colour_bonus": "all_tied",
    "characters": [
        {"name": "patron", "invest": 4, "skill": "vp"},
        {"name": "planner", "invest": 3, "skill": "anywhere"},
        {"name": "architect", "invest": 2, "skill": "extend"},
        {"name": "banker", "invest": 2, "skill": "cubes"},
        {"name": "specialist", "invest": 2, "skill": "same_town"},
        {"name": "broker", "invest": 2, "skill": "move"},
        {"name": "lobbyist", "invest": 1, "skill": "swap"},
    ],
    "start_vp": [0, 1, 2, 3, 4],
    "last_round": "cut",
    "reward": "rank",
}


def slot_cells(options):
    """The (row, column) of each slot of a town card, in slot order."""
    widths = options["row_slots"]
    return [(row, column) for row, width in enumerate(widths) for column in range(width)]


def open_towns(position, options):
    capacity = sum(options["row_slots"])
    return [index for index, town in enumerate(position["towns"]) if len(town["cubes"]) < capacity]


def count_full_towns(position, options):
    return len(position["towns"]) - len(open_towns(position, options))


def mover(position):
    return position["players"][position["to_move"]]


def movers_character(position, options):
    name = mover(position)["character"]
    [character] = [character for character in options["characters"] if character["name"] == name]
    return character


def is_over(position, options):
    return position["phase"] == "over"


def legal_moves(position, options):
    if position["phase"] == "skill":
        return sorted(skill_moves(position, options))
    if position["phase"] == "invest":
        return sorted(f"invest {town}" for town in towns_for_next_cube(position, options))
    if position["phase"] == "take":
        held = [player["character"] for player in position["players"]]
        names = [character["name"] for character in options["characters"]]
        return sorted(f"take {name}" for name in names if name not in held)
    return []


def skill_moves(position, options):
    skill = movers_character(position, options)["skill"]
    towns = position["towns"]
    if skill == "extend" and mover(position)["hand"] > 0:
        return [f"extend {index}" for index in range(len(towns))]
    if skill == "move":
        return [
            f"move {source} {target}"
            for source, town in enumerate(towns)
            for target in open_towns(position, options)
            if town["cubes"] and source != target
        ]
    if skill == "swap":
        cells = slot_cells(options)
        return [
            f"swap {index} {low} {high}"
            for index, town in enumerate(towns)
            for low, high in combinations(range(len(town["cubes"])), 2)
            if share_an_edge(cells[low], cells[high])
        ]
    return []


def towns_for_next_cube(position, options):
    character = movers_character(position, options)
    invested = position["invested"]
    if mover(position)["hand"] == 0 or len(invested) >= character["invest"]:
        return []
    with_room = open_towns(position, options)
    untouched = [town for town in with_room if town not in invested]
    if not invested or character["skill"] == "anywhere":
        return untouched

    last = invested[-1]
    ring = len(position["towns"])
    clockwise = [(last + step) % ring for step in range(1, ring)]
    choices = [town for town in clockwise if town in untouched][:1]
    if character["skill"] == "same_town" and last in with_room:
        choices.append(last)
    return choices


def after(position, move, options, outcome=None):
    position = deepcopy(position)
    towns = position["towns"]
    verb, *words = move.split(" ")
    if verb == "take":
        take(position, words[0], options)
    elif verb == "invest":
        invest(position, int(words[0]), options)
    elif verb == "extend":
        mover(position)["hand"] -= 1
        towns[int(words[0])]["extension"].append(position["to_move"])
        position["phase"] = "invest"
    elif verb == "move":
        source, target = map(int, words)
        towns[target]["cubes"].append(towns[source]["cubes"].pop())
        position["phase"] = "invest"
    elif verb == "swap":
        town, low, high = map(int, words)
        cubes = towns[town]["cubes"]
        cubes[low], cubes[high] = cubes[high], cubes[low]
        position["phase"] = "invest"
    else:
        raise ValueError(f"unknown move {move!r}")
    skip_phases_without_a_move(position, options)
    return position


def invest(position, town, options):
    position["towns"][town]["cubes"].append(position["to_move"])
    position["invested"].append(town)
    mover(position)["hand"] -= 1
    if movers_character(position, options)["skill"] not in ("anywhere", "same_town"):
        next_town = towns_for_next_cube(position, options)
        if next_town:
            invest(position, next_town[0], options)


def take(position, name, options):
    player = mover(position)
    player["character"] = name
    out_of_stock = player["stock"] < 2
    if not out_of_stock:
        player["stock"] -= 2
        player["hand"] += 2
    an_ending = out_of_stock or count_full_towns(position, options) >= options["num_players"]
    if options["last_round"] == "cut":
        over = an_ending
    else:
        if an_ending:
            position["ending"] = True
        over = position["ending"] and player is position["players"][-1]
    if over:
        position.update(to_move=None, phase="over")
    else:
        begin_turn(position, (position["to_move"] + 1) % options["num_players"], options)


def begin_turn(position, seat, options):
    position.update(to_move=seat, phase="skill")
    player = mover(position)
    skill = movers_character(position, options)["skill"]
    if skill == "vp":
        player["vp"] += 1
    if skill == "cubes":
        cubes = min(2, player["stock"])
        player["stock"] -= cubes
        player["hand"] += cubes


def skip_phases_without_a_move(position, options):
    if position["phase"] == "skill" and not legal_moves(position, options):
        position["phase"] = "invest"
    if position["phase"] == "invest" and not legal_moves(position, options):
        position.update(phase="take", invested=[])


def town_points(town, seat, options):
    owners = town["cubes"] + town["extension"]
    if not town["cubes"] or seat not in owners:
        return 0
    best_first = sorted(set(owners), key=lambda owner: (-owners.count(owner), owners.index(owner)))
    deepest_row, _ = slot_cells(options)[len(town["cubes"]) - 1]
    row = deepest_row - best_first.index(seat)
    return options["row_vp"][row] if row >= 0 else 0


def colour_bonus(towns, seat, options):
    counts = dict.fromkeys(COLOURS, 0)
    for town in towns:
        counts[town["colour"]] += (town["cubes"] + town["extension"]).count(seat)
    highest = max(counts.values())
    if options["colour_bonus"] == "max_only":
        return highest
    return sum(count for count in counts.values() if count == highest)


def scores(position, options):
    towns = position["towns"]
    return [
        player["vp"]
        + sum(town_points(town, seat, options) for town in towns)
        + colour_bonus(towns, seat, options)
        for seat, player in enumerate(position["players"])
    ]


def ranks(position, options):
    hands = [player["hand"] for player in position["players"]]
    return ranks_by(list(zip(scores(position, options), hands, strict=True)))


def rewards(before, position, options):
    if not is_over(position, options):
        return [0.0] * options["num_players"]
    return final_rewards(ranks(position, options), options["reward"])


def is_possible_deal(position, options):
    ring = [town["colour"] for town in position["towns"]]
    dealt = [player["character"] for player in position["players"]]
    names = [character["name"] for character in options["characters"]]
    cards_exist = (
        len(ring) == options["num_players"] + 3
        and all(colour in COLOURS[: options["colours"]] for colour in ring)
        and all(ring.count(colour) <= 3 for colour in ring)
        and len(dealt) == len(set(dealt)) == options["num_players"]
        and all(name in names for name in dealt)
    )
    if not cards_exist:
        return False

    hand = options["start_cubes"]
    expected = {
        "game": "town_builders",
        "towns": [{"colour": colour, "cubes": [], "extension": []} for colour in ring],
        "players": [
            {"character": name, "hand": hand, "stock": 20 - hand, "vp": vp}
            for name, vp in zip(dealt, options["start_vp"], strict=False)
        ],
        "invested": [],
    }
    if options["last_round"] == "finish":
        expected["ending"] = False
    begin_turn(expected, 0, options)
    skip_phases_without_a_move(expected, options)
    return position == expected
