"""The `greedy` agent's strategy for Town Builders.

The agent makes the move that most increases its lead in points, counting each town as if it were a
little fuller, and keeps its cube counts equal across the colours. Early in the game it prefers a
character that gains extra cubes, and later the character that can invest the most.
"""

import numpy as np

from town_envs.core.game import SearchStyle
from town_envs.games.town_builders import rules, towns
from town_envs.games.town_builders.options import SKILLS
from town_envs.games.town_builders.rules import EXTEND, INVEST, MOVE, REFILL, SWAP, TAKE
from town_envs.games.town_builders.towns import COLOURS, CUBES, ONE_CUBE, SEATS, TOWNS
from town_envs.jit import State, compiled
from town_envs.jit.bits import only, size
from town_envs.jit.stack import copy_of, zeros

SEARCH = SearchStyle(simulations=600, head_start=0.5, epsilon=0.1, score_margin_weight=0.1)

# Weights for placing cubes, measured in points.
OPPONENT_POINT = 0.23
FUTURE_POINT = 2.3
CUBE_OF_LEAD = 1.1
BONUS_EARLY = 0.3
BONUS_LATE = 1.5
UNEVEN_COLOURS = 0.4

# Weights for taking a character, measured in invested cubes.
_WORTH_BY_NAME = {"vp": 1.7, "cubes": 0.9, "extend": 0.5, "move": 1.4, "swap": 1.5}
SKILL_WORTH = np.array([_WORTH_BY_NAME.get(skill, 0.1) for skill in SKILLS])
EARLY_CUBES = 4.0

_BY_OWNER = SEATS * TOWNS


@compiled
def rate_moves(state: State, actions: np.ndarray, ratings: np.ndarray) -> None:
    early = _earliness(state)
    if state.phase == rules.TAKE_PHASE:
        for i, action in enumerate(actions):
            ratings[i] = _rate_character(state, action - TAKE, early)
        return
    trial, before = copy_of(state), zeros(TOWNS, np.float64)
    for town in range(towns.town_count(state)):
        before[town] = _town_worth(state, town, early)
    if state.phase == rules.INVEST_PHASE:
        _rate_investments(trial, early, before, actions, ratings)
    elif actions[0] >= SWAP:
        _rate_swaps(trial, early, before, actions, ratings)
    elif actions[0] >= MOVE:
        _rate_moved_cubes(trial, early, before, actions, ratings)
    else:
        for i, action in enumerate(actions):
            town, trial = action - EXTEND, copy_of(state)
            towns.extend(trial, town, state.to_move)
            gain = _town_worth(trial, town, early) - before[town]
            ratings[i] = gain + _colour_worth(trial, trial.colour_cubes[state.to_move], early)


@compiled
def _earliness(state: State) -> float:
    """Return how early it is in the game: about 1 at the start, and 0 near the end.

    The value is the smallest fraction of their cubes that any player still has in stock.
    """
    least = CUBES
    for seat in range(state.num_players):
        least = min(least, state.stock[seat])
    return least / CUBES


@compiled
def _town_worth(state: State, town: int, early: float) -> float:
    seat, filled = state.to_move, state.filled[town]
    own = towns.claim(state, town, seat)
    rank = present = strongest_opponent = to_all = 0
    for other in range(state.num_players):
        claim = towns.claim(state, town, other)
        to_all += towns.payout(state, filled, present) * (claim > 0)
        rank += claim > own
        present += claim > 0
        strongest_opponent = max(strongest_opponent, claim * (other != seat))
    now = towns.payout(state, filled, rank) * (own > 0)
    when_full = towns.payout(state, state.slot_count, rank) * (own > 0)
    lead = min(max(own - strongest_opponent, -2 * ONE_CUBE), 2 * ONE_CUBE) / ONE_CUBE
    hope = FUTURE_POINT * when_full + CUBE_OF_LEAD * lead
    return float(now - OPPONENT_POINT * (to_all - now) + early * hope)


@compiled
def _colour_worth(state: State, cubes: np.ndarray, early: float) -> float:
    most, fewest = 0, CUBES
    for colour in range(COLOURS):
        most = max(most, cubes[colour])
        fewest = min(fewest, cubes[colour] + CUBES * (colour >= state.colours))
    if state.max_only:
        return float(most)
    weight = BONUS_EARLY * early + BONUS_LATE * (1 - early)
    return float(weight * towns.colour_bonus(state, cubes) - UNEVEN_COLOURS * (most - fewest))


@compiled
def _rate_investments(
    trial: State, early: float, before: np.ndarray, actions: np.ndarray, ratings: np.ndarray
) -> None:
    seat, gains, following = trial.to_move, zeros(TOWNS, np.float64), zeros(TOWNS, np.uint8)
    run = 1 if rules.invests_cube_by_cube(trial) else rules.cubes_to_invest(trial)
    run, open_towns = min(run, size(trial.open_towns)), int(trial.open_towns)
    for action in actions:
        towns.add_cube(trial, action - INVEST, seat)
        following[action - INVEST] = towns.first_after(action - INVEST, open_towns)
    for action in actions:
        gains[action - INVEST] = (
            _town_worth(trial, action - INVEST, early) - before[action - INVEST]
        )
        trial.colour_cubes[seat, trial.colour[action - INVEST]] -= 1
    for i, action in enumerate(actions):
        cubes = zeros(COLOURS, np.int64)
        for colour in range(COLOURS):
            cubes[colour] = trial.colour_cubes[seat, colour]
        town, gain = np.uint8(action - INVEST), 0.0
        for _ in range(run):
            gain += gains[town]
            cubes[trial.colour[town]] += 1
            town = following[town]
        ratings[i] = gain + _colour_worth(trial, cubes, early)


@compiled
def _rate_swaps(
    trial: State, early: float, before: np.ndarray, actions: np.ndarray, ratings: np.ndarray
) -> None:
    """Rate each action that swaps two cubes in a town.

    A swap gets 0 unless it moves one of the current player's cubes, and some player's earliest cube
    in the town lies in or between the two slots.
    """
    firsts = zeros(TOWNS, np.int64)
    for town in range(TOWNS):
        for seat in range(SEATS):
            firsts[town] |= trial.slots[town, seat] & -np.int64(trial.slots[town, seat])
    for i, action in enumerate(actions):
        pair, town = divmod(action - SWAP, TOWNS)
        first, second = trial.pairs[pair, 0], trial.pairs[pair, 1]
        is_own = trial.slots[town, trial.to_move] & (only(first) | only(second)) != 0
        ratings[i] = 0
        if is_own & (firsts[town] & (only(second + 1) - only(first)) != 0):
            towns.swap_cubes(trial, town, first, second)
            ratings[i] = _town_worth(trial, town, early) - before[town]
            towns.swap_cubes(trial, town, first, second)


@compiled
def _rate_moved_cubes(
    trial: State, early: float, before: np.ndarray, actions: np.ndarray, ratings: np.ndarray
) -> None:
    """Rate the moves of a cube from one town to another.

    The actions are sorted by source town, so each source cube is removed only once. A target town's
    gain depends only on the cube's owner, so it is cached.
    """
    seat, gains, is_known = trial.to_move, zeros(_BY_OWNER, np.float64), zeros(_BY_OWNER, np.bool_)
    colours, lifted, owner, loss = _colour_worth(trial, trial.colour_cubes[seat], early), -1, 0, 0.0
    for i, action in enumerate(actions):
        source, target = divmod(action - MOVE, TOWNS)
        if source != lifted:
            if lifted >= 0:
                towns.add_cube(trial, lifted, owner)
            lifted, owner = source, towns.remove_last_cube(trial, source)
            loss = _town_worth(trial, source, early) - before[source]
        entry, ratings[i] = TOWNS * owner + target, colours
        if owner == seat or not is_known[entry]:
            towns.add_cube(trial, target, owner)
            gains[entry], is_known[entry] = _town_worth(trial, target, early) - before[target], True
            ratings[i] = _colour_worth(trial, trial.colour_cubes[seat], early)
            towns.remove_last_cube(trial, target)
        ratings[i] = ratings[i] + loss + gains[entry]


@compiled
def _rate_character(state: State, character: int, early: float) -> float:
    seat, skill = state.to_move, state.skill_of[character]
    hand, allowance = state.hand[seat] + REFILL, int(state.invest_of[character])
    worth = SKILL_WORTH[skill]
    if skill == rules.GAINS_CUBES:
        worth += EARLY_CUBES * early
        hand += min(REFILL, max(state.stock[seat] - REFILL, 0))
    elif skill == rules.EXTENDS:
        allowance += 1
    return float(min(hand, allowance) + worth)
