"""The rules of Town Builders: turns and their phases. `towns.py` has the towns and scoring."""

import numpy as np

from town_envs.core.rng import draw_from
from town_envs.core.state import (
    allow,
    count_moves,
    end_game,
    forget_moves,
    seat_after,
    state_dtype,
)
from town_envs.games.town_builders import towns
from town_envs.games.town_builders.options import MAX_CHARACTERS, MAX_INVESTED, SKILLS, Options
from town_envs.games.town_builders.towns import CUBES, NO_TOWN, RING_FIELDS, SEATS, TOWNS
from town_envs.jit import State, compiled
from town_envs.jit.bits import members, only, size

NO_SKILL, GAINS_VP, GAINS_CUBES, ANYWHERE, SAME_TOWN, EXTENDS, MOVES, SWAPS = range(len(SKILLS))
SKILL_PHASE, INVEST_PHASE, TAKE_PHASE = range(3)
CARDS_PER_COLOUR = 3
REFILL = 2
MAX_PAIRS = 52  # the number of pairs of neighbouring slots in eight rows of four

INVEST = 0  # + town
TAKE = INVEST + TOWNS  # + character
EXTEND = TAKE + MAX_CHARACTERS  # + town
MOVE = EXTEND + TOWNS  # + 8 * source + target
SWAP = MOVE + TOWNS * TOWNS  # + 8 * pair + town

STATE = state_dtype(
    SWAP + TOWNS * MAX_PAIRS,
    [
        ("phase", np.int8),
        ("invested_count", np.int8),
        ("invested", np.uint8, (MAX_INVESTED,)),
        ("character", np.uint8, (SEATS,)),
        ("hand", np.int8, (SEATS,)),
        ("stock", np.int8, (SEATS,)),
        ("vp", np.int8, (SEATS,)),
        ("ending", np.bool_),  # this round is the last; only ever true with `finishes_round`
        ("finishes_round", np.bool_),
        ("observes_rules", np.bool_),
        ("first_seat", np.int8),  # starts each round: 0, unless the seats were renumbered
        ("start_vp", np.int8, (SEATS,)),
        ("start_cubes", np.int8),
        ("colours", np.int8),
        ("character_count", np.int8),
        ("pair_count", np.int8),
        ("invest_of", np.int8, (MAX_CHARACTERS,)),
        ("skill_of", np.uint8, (MAX_CHARACTERS,)),
        *RING_FIELDS,
        ("pairs", np.uint8, (MAX_PAIRS, 2)),
    ],
)


def action_count(options: Options) -> int:
    return SWAP + TOWNS * len(options.neighbouring_slots)


def configure(state: State, options: Options) -> None:
    state.finishes_round = options.finishes_round
    state.observes_rules = options.observe_rules
    state.start_vp[: options.num_players] = options.start_vp[: options.num_players]
    state.start_cubes = options.start_cubes
    state.colours = options.colours
    state.max_only = options.colour_bonus == "max_only"
    state.slot_count = sum(options.row_slots)
    state.row_vp[: len(options.row_vp)] = options.row_vp
    for slot, (row, _) in enumerate(options.slot_places):
        state.rows_reached[slot + 1] = row + 1
    state.pair_count = len(options.neighbouring_slots)
    for pair, slots in enumerate(options.neighbouring_slots):
        state.pairs[pair] = slots
    state.character_count = len(options.characters)
    for number, character in enumerate(options.characters):
        state.invest_of[number] = character.invest
        state.skill_of[number] = SKILLS.index(character.skill)


@compiled
def deal(state: State) -> None:
    towns.clear(state)
    cards = only(CARDS_PER_COLOUR * state.colours) - 1
    for town in range(towns.town_count(state)):
        card = draw_from(state, cards)
        cards &= ~only(card)
        state.colour[town] = card // CARDS_PER_COLOUR
    characters = only(state.character_count) - 1
    for seat in range(state.num_players):
        state.character[seat] = draw_from(state, characters)
        characters &= ~only(state.character[seat])
        state.hand[seat] = state.start_cubes
        state.stock[seat] = CUBES - state.start_cubes
        state.vp[seat] = state.start_vp[seat]
    state.ending = False
    forget_investments(state)
    begin_turn(state)
    skip_empty_phases(state)


@compiled
def skill(state: State) -> int:
    return int(state.skill_of[state.character[state.to_move]])


@compiled
def pool(state: State) -> int:
    characters = only(state.character_count) - 1
    for seat in range(state.num_players):
        characters &= ~only(state.character[seat])
    return characters


@compiled
def cubes_to_invest(state: State) -> int:
    seat = state.to_move
    allowance = state.invest_of[state.character[seat]] - state.invested_count
    return int(min(allowance, state.hand[seat]))


@compiled
def fresh_towns(state: State) -> int:
    """Return the towns with a free slot in which the current player has not invested this turn."""
    fresh = int(state.open_towns)
    for cube in range(state.invested_count):
        fresh &= ~only(state.invested[cube])
    return fresh


@compiled
def towns_for_next_cube(state: State) -> int:
    if cubes_to_invest(state) <= 0:
        return 0
    if state.invested_count == 0 or skill(state) == ANYWHERE:
        return fresh_towns(state)
    last = state.invested[state.invested_count - 1]
    following = towns.first_after(last, fresh_towns(state))
    onward = 0 if following == NO_TOWN else only(following)
    return int(onward | only(last) & state.open_towns if skill(state) == SAME_TOWN else onward)


@compiled
def towns_with_slot_taken(state: State, slot: int) -> int:
    taken = 0
    for town in range(TOWNS):
        taken |= (state.filled[town] > slot) << town
    return taken


@compiled
def offer_moves(state: State) -> None:
    forget_moves(state)
    if state.phase == TAKE_PHASE:
        allow(state, TAKE, pool(state))
    elif state.phase == INVEST_PHASE:
        allow(state, INVEST, towns_for_next_cube(state))
    elif skill(state) == EXTENDS and state.hand[state.to_move] > 0:
        allow(state, EXTEND, towns.every_town(state))
    elif skill(state) == MOVES:
        for source in members(towns_with_slot_taken(state, 0)):
            allow(state, MOVE + TOWNS * source, state.open_towns & ~only(source))
    elif skill(state) == SWAPS:
        for pair in range(state.pair_count):
            allow(state, SWAP + TOWNS * pair, towns_with_slot_taken(state, state.pairs[pair, 1]))


@compiled
def forget_investments(state: State) -> None:
    """Clear the list of towns that received a cube in this turn.

    Unused entries are zeroed too, so that a search sees equal positions as equal states.
    """
    state.invested_count = 0
    for cube in range(MAX_INVESTED):
        state.invested[cube] = 0


@compiled
def skip_empty_phases(state: State) -> None:
    while True:
        offer_moves(state)
        if count_moves(state) > 0:
            return
        state.phase += 1
        forget_investments(state)


@compiled
def play(state: State, action: int) -> None:
    if action < TAKE:
        invest(state, action - INVEST)
    elif action < EXTEND:
        state.character[state.to_move] = action - TAKE
        if not refill_and_play_on(state):
            end_game(state)
            return
        state.to_move = seat_after(state, state.to_move)
        begin_turn(state)
    else:
        use_skill(state, action)
        state.phase = INVEST_PHASE
    skip_empty_phases(state)


@compiled
def begin_turn(state: State) -> None:
    state.phase = SKILL_PHASE
    if skill(state) == GAINS_VP:
        state.vp[state.to_move] += 1
    elif skill(state) == GAINS_CUBES:
        take_cubes(state, min(REFILL, state.stock[state.to_move]))


@compiled
def use_skill(state: State, action: int) -> None:
    if action < MOVE:
        state.hand[state.to_move] -= 1
        towns.extend(state, action - EXTEND, state.to_move)
    elif action < SWAP:
        source, target = divmod(action - MOVE, TOWNS)
        towns.add_cube(state, target, towns.remove_last_cube(state, source))
    else:
        pair, town = divmod(action - SWAP, TOWNS)
        towns.swap_cubes(state, town, state.pairs[pair, 0], state.pairs[pair, 1])


@compiled
def invests_cube_by_cube(state: State) -> bool:
    return skill(state) in (ANYWHERE, SAME_TOWN)


@compiled
def invest(state: State, town: int) -> None:
    while town != NO_TOWN:
        towns.add_cube(state, town, state.to_move)
        state.hand[state.to_move] -= 1
        state.invested[state.invested_count] = town
        state.invested_count += 1
        if invests_cube_by_cube(state):
            return
        town = towns.first_after(town, towns_for_next_cube(state))


@compiled
def take_cubes(state: State, count: int) -> None:
    state.stock[state.to_move] -= count
    state.hand[state.to_move] += count


@compiled
def full_town_count(state: State) -> int:
    return int(towns.town_count(state) - size(state.open_towns))


@compiled
def place_in_round(state: State, seat: int) -> int:
    """Return the number of turns in a round that come before this seat's turn."""
    return seat_after(state, seat, state.num_players - state.first_seat)


@compiled
def refill_and_play_on(state: State) -> bool:
    """Move two cubes from the current player's stock to their hand, if the stock has two.

    Return whether the game continues after this turn.
    """
    out_of_cubes = state.stock[state.to_move] < REFILL
    if not out_of_cubes:
        take_cubes(state, REFILL)
    ends = out_of_cubes or full_town_count(state) >= state.num_players
    if state.finishes_round:
        state.ending |= ends
        ends = state.ending and seat_after(state, state.to_move) == state.first_seat
    return not ends


@compiled
def score(state: State, seat: int) -> int:
    points = state.vp[seat] + towns.colour_bonus(state, state.colour_cubes[seat])
    for town in range(towns.town_count(state)):
        points += towns.majority_points(state, town, seat)
    return int(points)


@compiled
def standing(state: State, seat: int) -> int:
    """Return a number that ranks a player at the end of the game. A higher number is better.

    More points are better. With equal points, more cubes in hand are better.
    """
    return int((CUBES + 1) * score(state, seat) + state.hand[seat])


@compiled
def resample(state: State, seat: int) -> None:
    """Do nothing, because Town Builders has no hidden information to sample."""
