"""From observations alone to a description of every legal move, for policies that score moves."""

import functools
from typing import NamedTuple

import numpy as np

from town_envs.core.compiling import Kernel, State, kernel
from town_envs.core.game import Features, Game, Ruleset
from town_envs.core.state import count_moves, list_moves
from town_envs.core.states import blank_state


class Moves(NamedTuple):
    """The legal moves of a batch of observations, end to end."""

    owners: np.ndarray  # [moves]: the observation that each belongs to
    actions: np.ndarray  # [moves]
    differences: np.ndarray  # [moves, width]: its features, less its observation's `means`
    means: np.ndarray  # [observations, width]: the features' mean over the legal moves


@kernel
def _restore(game: Game) -> Kernel:
    features: Features = game.module("features")

    def restore(observations: np.ndarray, states: State) -> int:
        moves = 0
        for i in range(len(states)):
            features.restore(observations[i], states[i])
            moves += count_moves(states[i])
        return moves

    return restore


@kernel
def _describe(game: Game) -> Kernel:
    features: Features = game.module("features")
    width = features.WIDTH

    def describe(
        states: State, owners: np.ndarray, actions: np.ndarray, rows: np.ndarray, means: np.ndarray
    ) -> None:
        stop = 0
        for i in range(len(states)):
            first, stop = stop, stop + list_moves(states[i], actions[stop:])
            if first == stop:
                continue
            for move in range(first, stop):
                owners[move] = i
                for column in range(width):
                    rows[move, column] = 0
            features.describe_moves(states[i], actions[first:stop], rows[first:stop])
            mean, share = means[i], np.float32(1 / (stop - first))
            for row in rows[first:stop]:
                for column in range(width):
                    mean[column] += share * row[column]
            for row in rows[first:stop]:
                for column in range(width):
                    row[column] -= mean[column]

    return describe


@functools.cache
def feature_width(game: Game) -> int:
    if not game.has_module("features"):
        raise ValueError(f"{game.name} has no features.py, so its moves cannot be described")
    return int(game.module("features").WIDTH)


_blank_state = functools.lru_cache(blank_state)


def move_features(ruleset: Ruleset, observations: np.ndarray) -> Moves:
    """Each observation is taken to be that of the seat to move."""
    observations = np.require(observations, np.float32, ["C", "A", "W"])
    if observations.shape[1:] != (ruleset.layout.size,):
        raise ValueError(
            f"expected observations of shape (n, {ruleset.layout.size}), not {observations.shape}"
        )
    states = np.repeat(_blank_state(ruleset), len(observations))
    count, width = _restore(ruleset.game)(observations, states), feature_width(ruleset.game)
    moves = Moves(
        np.empty(count, np.int64),
        np.empty(count, np.int64),
        np.empty((count, width), np.float32),
        np.zeros((len(states), width), np.float32),
    )
    _describe(ruleset.game)(states, *moves)
    return moves
