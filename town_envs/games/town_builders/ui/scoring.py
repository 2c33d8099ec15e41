"""Splits each seat's score into its parts, using the functions that score the game."""

from typing import NamedTuple

import numpy as np

from town_envs.core.game import Game, Position, Ruleset
from town_envs.core.states import States
from town_envs.games import find_game
from town_envs.games.town_builders import rules, towns
from town_envs.games.town_builders.options import Options
from town_envs.jit import Kernel, State, kernel


class Points(NamedTuple):
    """Each player's score, split by where the points come from. Each array is indexed by seat."""

    total: np.ndarray
    start: np.ndarray
    from_skills: np.ndarray
    bonus: np.ndarray
    by_town: np.ndarray  # [seats, towns, 3]: cubes, rank and points
    cubes_by_colour: np.ndarray


@kernel
def _itemise(game: Game) -> Kernel:
    def itemise(states: State, total: np.ndarray, bonus: np.ndarray, by_town: np.ndarray) -> None:
        state = states[0]
        for seat in range(state.num_players):
            total[seat] = rules.score(state, seat)
            bonus[seat] = towns.colour_bonus(state, state.colour_cubes[seat])
            for town in range(towns.town_count(state)):
                by_town[seat, town, 0] = towns.cubes_in(state, town, seat)
                by_town[seat, town, 1] = towns.rank_in(state, town, seat)
                by_town[seat, town, 2] = towns.majority_points(state, town, seat)

    return itemise


def points(view: Position, options: Options) -> Points:
    states, seats = States(Ruleset(find_game(view["game"]), options), 1), options.num_players
    # Only a position with a legal move can be loaded, and the points do not depend on the phase.
    states.load(0, view | {"phase": "take", "to_move": 0, "invested": []}, np.uint64(0))
    total, bonus = np.zeros(seats, np.int64), np.zeros(seats, np.int64)
    by_town = np.zeros((seats, len(view["towns"]), 3), np.int64)
    _itemise(states.game)(states.records, total, bonus, by_town)
    by_colour = states.records["colour_cubes"][0, :seats, : options.colours]
    held = np.array([player["vp"] for player in view["players"]])
    # A position from a user may have fewer points.
    start = np.minimum(options.start_vp[:seats], held)
    return Points(total, start, held - start, bonus, by_town, by_colour)
