"""The Town Builders rule of thumb.

Make the move that most improves one's own points over the others', counting each town as if it
had filled a little further, and keep the colours level. Take extra cubes early, and otherwise the
character that can invest most.
"""

import numpy as np

from town_envs.core.bits import only
from town_envs.core.compiling import State, compiled
from town_envs.core.game import SearchStyle
from town_envs.core.scratch import copy_of, zeros
from town_envs.games.town_builders import rules, towns
from town_envs.games.town_builders.options import SKILLS
from town_envs.games.town_builders.rules import EXTEND, INVEST, MOVE, REFILL, SWAP, TAKE
from town_envs.games.town_builders.towns import COLOURS, CUBES, NO_TOWN, TOWNS

SEARCH = SearchStyle(simulations=600, head_start=0.5, slip=0.1, point_of_lead=0.1)

# Placing cubes, in points
RIVAL_POINT = 0.23
FUTURE_POINT = 2.3
CUBE_OF_LEAD = 1.1
BONUS_EARLY = 0.3
BONUS_LATE = 1.5
UNEVEN_COLOURS = 0.4

# Taking a character, in cubes invested
_WORTH_BY_NAME = {"vp": 1.7, "cubes": 0.9, "extend": 0.5, "move": 1.4, "swap": 1.5}
SKILL_WORTH = np.array([_WORTH_BY_NAME.get(skill, 0.1) for skill in SKILLS])
EARLY_CUBES = 4.0


@compiled
def rate_moves(state: State, actions: np.ndarray, ratings: np.ndarray) -> None:
    if state.phase == rules.TAKE_PHASE:
        for i, action in enumerate(actions):
            ratings[i] = _rate_character(state, action - TAKE)
        return
    before = zeros(TOWNS, np.float64)
    for town in range(towns.town_count(state)):
        before[town] = _town_worth(state, town)
    if state.phase == rules.INVEST_PHASE:
        _rate_investments(copy_of(state), before, actions, ratings)
    else:
        _rate_skill(copy_of(state), before, actions, ratings)


@compiled
def _earliness(state: State) -> float:
    """From 1 at the start to 0 when a stock runs out."""
    least = CUBES
    for seat in range(state.num_players):
        least = min(least, state.stock[seat])
    return least / CUBES


@compiled
def _town_worth(state: State, town: int) -> float:
    seat, filled = state.to_move, state.filled[town]
    own = towns.claim(state, town, seat)
    rank = present = strongest_rival = 0
    for other in range(state.num_players):
        claim = towns.claim(state, town, other)
        rank += claim > own
        present += claim > 0
        strongest_rival = max(strongest_rival, claim if other != seat else 0)
    to_all = 0
    for place in range(present):
        to_all += towns.payout(state, filled, place)
    now = towns.payout(state, filled, rank) if own else 0
    when_full = towns.payout(state, state.slot_count, rank) if own else 0
    lead = min(max((own - strongest_rival) / towns.ONE_CUBE, -2.0), 2.0)
    hope = FUTURE_POINT * when_full + CUBE_OF_LEAD * lead
    return float(now - RIVAL_POINT * (to_all - now) + _earliness(state) * hope)


@compiled
def _colour_worth(state: State, cubes: np.ndarray) -> float:
    early = _earliness(state)
    most, fewest = 0, CUBES
    for colour in range(state.colours):
        most, fewest = max(most, cubes[colour]), min(fewest, cubes[colour])
    if state.max_only:
        return float(most)
    weight = BONUS_EARLY * early + BONUS_LATE * (1 - early)
    return float(weight * towns.colour_bonus(state, cubes) - UNEVEN_COLOURS * (most - fewest))


@compiled
def _rate_investments(
    trial: State, before: np.ndarray, actions: np.ndarray, ratings: np.ndarray
) -> None:
    seat, gains = trial.to_move, zeros(TOWNS, np.float64)
    for town in actions:
        towns.add_cube(trial, town - INVEST, seat)
        gains[town - INVEST] = _town_worth(trial, town - INVEST) - before[town - INVEST]
        towns.remove_last_cube(trial, town - INVEST)
    run = 1 if rules.invests_cube_by_cube(trial) else rules.cubes_to_invest(trial)
    for i, action in enumerate(actions):
        cubes = zeros(COLOURS, np.int8)
        for colour in range(COLOURS):
            cubes[colour] = trial.colour_cubes[seat, colour]
        town, left, gain = action - INVEST, int(trial.open_towns), 0.0
        for _ in range(run):
            gain += gains[town]
            cubes[trial.colour[town]] += 1
            left &= ~only(town)
            town = towns.first_after(town, left)
            if town == NO_TOWN:
                break
        ratings[i] = gain + _colour_worth(trial, cubes)


@compiled
def _rate_skill(state: State, before: np.ndarray, actions: np.ndarray, ratings: np.ndarray) -> None:
    seat = state.to_move
    for i, action in enumerate(actions):
        if action >= SWAP:
            pair, town = divmod(action - SWAP, TOWNS)
            first, second = state.pairs[pair, 0], state.pairs[pair, 1]
            ratings[i] = 0
            if state.slots[town, seat] & (only(first) | only(second)):
                towns.swap_cubes(state, town, first, second)
                ratings[i] = _town_worth(state, town) - before[town]
                towns.swap_cubes(state, town, first, second)
        elif action >= MOVE:
            source, target = divmod(action - MOVE, TOWNS)
            towns.add_cube(state, target, towns.remove_last_cube(state, source))
            ratings[i] = _colour_worth(state, state.colour_cubes[seat])
            for town in source, target:
                ratings[i] += _town_worth(state, town) - before[town]
            towns.add_cube(state, source, towns.remove_last_cube(state, target))
        else:
            town, trial = action - EXTEND, copy_of(state)
            towns.extend(trial, town, seat)
            gain = _town_worth(trial, town) - before[town]
            ratings[i] = gain + _colour_worth(trial, trial.colour_cubes[seat])


@compiled
def _rate_character(state: State, character: int) -> float:
    seat, skill = state.to_move, state.skill_of[character]
    hand, allowance = state.hand[seat] + REFILL, int(state.invest_of[character])
    worth = SKILL_WORTH[skill]
    if skill == rules.GAINS_CUBES:
        worth += EARLY_CUBES * _earliness(state)
        hand += min(REFILL, max(state.stock[seat] - REFILL, 0))
    elif skill == rules.EXTENDS:
        allowance += 1
    return float(min(hand, allowance) + worth)
