"""Reads and writes Town Builders' positions, names its moves, and shows a position as text."""

import functools
from collections.abc import Mapping
from typing import Any

from town_envs.checks import InputError, flag, listed, one_of, whole_number, with_keys
from town_envs.core.game import Position
from town_envs.core.state import NOBODY
from town_envs.games.town_builders import rules, towns
from town_envs.games.town_builders.options import COLOUR_NAMES, MAX_INVESTED, Options
from town_envs.games.town_builders.rules import EXTEND, INVEST, MOVE, SWAP, TAKE
from town_envs.games.town_builders.towns import CUBES, TOWNS
from town_envs.jit import State

KEYS = ("towns", "players", "to_move", "phase", "invested")
PHASES = ("skill", "invest", "take")
MAX_VP = 20
MAX_TURNS = CUBES // rules.REFILL + 1  # of one seat; a skill may give it a point in each turn


def keys(options: Options) -> tuple[str, ...]:
    return (*KEYS, "ending") if options.finishes_round else KEYS


def read(position: Mapping[str, Any], options: Options, state: State) -> None:
    seats, ring = options.num_players, towns.town_count(state)
    players = listed(f"players, with num_players={seats},", position["players"], seats, seats)
    cards = listed(f"towns, with num_players={seats},", position["towns"], ring, ring)
    checked = [_checked_town(card, f"town {town}", options) for town, card in enumerate(cards)]
    on_the_board = [owner for _, cubes, extension in checked for owner in cubes + extension]
    for seat, player in enumerate(players):
        _read_player(player, seat, on_the_board.count(seat), options, state)
    towns.clear(state)
    for town, (colour, cubes, extension) in enumerate(checked):
        state.colour[town] = colour
        for owner in cubes:
            towns.add_cube(state, town, owner)
        for owner in extension:
            towns.extend(state, town, owner)
    if options.finishes_round:
        state.ending = flag("ending", position["ending"])
    phase = one_of("phase", position["phase"], (*PHASES, "over"))
    if phase == "over":
        return
    state.phase = PHASES.index(phase)
    state.to_move = whole_number("to_move", position["to_move"], 0, seats - 1)
    for town in listed("invested", position["invested"], 0, MAX_INVESTED - 1):
        state.invested[state.invested_count] = whole_number("a town in invested", town, 0, ring - 1)
        state.invested_count += 1
    if state.invested_count and not (phase == "invest" and rules.invests_cube_by_cube(state)):
        raise InputError("invested must be empty unless a character is investing cube by cube")


def _checked_town(card: object, name: str, options: Options) -> tuple[int, list[int], list[int]]:
    fields = with_keys(name, card, ("colour", "cubes", "extension"))

    def owners(key: str, most: int) -> list[int]:
        return [
            whole_number(f"an owner in the {key} of {name}", owner, 0, options.num_players - 1)
            for owner in listed(f"the {key} of {name}", fields[key], 0, most)
        ]

    colour = one_of(f"the colour of {name}", fields["colour"], COLOUR_NAMES[: options.colours])
    cubes = owners("cubes", sum(options.row_slots))
    return COLOUR_NAMES.index(colour), cubes, owners("extension", CUBES * options.num_players)


def _read_player(player: object, seat: int, placed: int, options: Options, state: State) -> None:
    fields = with_keys(f"player {seat}", player, ("character", "hand", "stock", "vp"))
    names = [character.name for character in options.characters]
    name = one_of(f"the character of seat {seat}", fields["character"], names)
    if names.index(name) in state.character[:seat]:
        raise InputError(f"the character {name} is held twice")
    hand = whole_number(f"the hand of seat {seat}", fields["hand"], 0, CUBES)
    stock = whole_number(f"the stock of seat {seat}", fields["stock"], 0, CUBES)
    if hand + stock + placed != CUBES:
        raise InputError(
            f"the cubes of seat {seat} must add up to {CUBES}, but it has {hand} in hand, "
            f"{stock} in stock and {placed} in the towns"
        )
    state.character[seat], state.hand[seat], state.stock[seat] = names.index(name), hand, stock
    max_vp = max(MAX_VP, options.start_vp[seat] + MAX_TURNS)
    state.vp[seat] = whole_number(f"the vp of seat {seat}", fields["vp"], 0, max_vp)


def write(state: State, options: Options) -> Position:
    over = state.to_move == NOBODY
    extension, slots = state.extension[: state.extension_total].tolist(), state.slots.tolist()
    colours = state.colour[: towns.town_count(state)].tolist()
    holdings = state.character, state.hand, state.stock, state.vp
    players = zip(*(each[: options.num_players].tolist() for each in holdings), strict=True)
    return {
        "towns": [
            {
                "colour": COLOUR_NAMES[colour],
                "cubes": list(_slot_owners(*slots[town])),
                "extension": [owner for place, owner in extension if place == town],
            }
            for town, colour in enumerate(colours)
        ],
        "players": [
            {"character": options.characters[own].name, "hand": hand, "stock": stock, "vp": vp}
            for own, hand, stock, vp in players
        ],
        "to_move": None if over else state.to_move,
        "phase": "over" if over else PHASES[state.phase],
        "invested": [] if over else state.invested[: state.invested_count].tolist(),
        **({"ending": bool(state.ending)} if options.finishes_round else {}),
    }


@functools.lru_cache(4096)
def _slot_owners(*slots_by_seat: int) -> tuple[int, ...]:
    return tuple(
        seat
        for slot in range(max(slots_by_seat).bit_length())
        for seat, slots in enumerate(slots_by_seat)
        if slots >> slot & 1
    )


def move_name(state: State, options: Options, action: int) -> str:
    if action < TAKE:
        return f"invest {action - INVEST}"
    if action < EXTEND:
        return f"take {options.characters[action - TAKE].name}"
    if action < MOVE:
        return f"extend {action - EXTEND}"
    if action < SWAP:
        return "move {} {}".format(*divmod(action - MOVE, TOWNS))
    pair, town = divmod(action - SWAP, TOWNS)
    return "swap {} {} {}".format(town, *state.pairs[pair])


def seen_by(position: Position, seat: int) -> Position:
    return position


def text(view: Position, options: Options) -> str:
    lines = []
    for number, town in enumerate(view["towns"]):
        cubes = iter(town["cubes"])
        rows = ["".join(str(next(cubes, ".")) for _ in range(width)) for width in options.row_slots]
        extension = f"  + {''.join(map(str, town['extension']))}" if town["extension"] else ""
        lines.append(f"town {number} {town['colour']:<7}{' '.join(rows)}{extension}")
    lines.append("")
    for seat, player in enumerate(view["players"]):
        status = f"  <- to move: {view['phase']}" if seat == view["to_move"] else ""
        holdings = "{character:<11} hand {hand}, stock {stock}, vp {vp}".format(**player)
        lines.append(f"seat {seat}: {holdings}{status}")
    held = {player["character"] for player in view["players"]}
    pool = [character.name for character in options.characters if character.name not in held]
    lines.append(f"pool: {', '.join(pool)}")
    if view["invested"]:
        lines.append(f"invested this turn: {', '.join(map(str, view['invested']))}")
    if view.get("ending") and view["phase"] != "over":
        lines.append("this is the last round")
    return "\n".join(lines)
