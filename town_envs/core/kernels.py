"""The compiled loops behind `States`. Nothing here checks its arguments."""

import numpy as np

from town_envs.core.game import Game
from town_envs.core.observing import observation_writer
from town_envs.core.outcome import play_and_pay, start, write_ranks, write_returns
from town_envs.core.state import is_legal
from town_envs.jit import Kernel, State, kernel


@kernel
def deal(game: Game) -> Kernel:
    rules = game.rules

    def deal(states: State, rows: np.ndarray, keys: np.ndarray) -> None:
        for i, row in enumerate(rows):
            states[row].chance = keys[i]
            start(rules, states[row])

    return deal


@kernel
def offer_moves(game: Game) -> Kernel:
    rules = game.rules

    def offer_moves(states: State) -> None:
        rules.offer_moves(states[0])

    return offer_moves


@kernel
def first_illegal(game: Game) -> Kernel:
    def first_illegal(states: State, rows: np.ndarray, actions: np.ndarray) -> int:
        for i, row in enumerate(rows):
            if not is_legal(states[row], actions[i]):
                return i
        return -1

    return first_illegal


@kernel
def play(game: Game) -> Kernel:
    rules = game.rules

    def play(states: State, rows: np.ndarray, actions: np.ndarray, rewards: np.ndarray) -> None:
        for i, row in enumerate(rows):
            play_and_pay(rules, states[row], actions[i], rewards[i])

    return play


@kernel
def observe(game: Game, dtype: np.dtype) -> Kernel:
    observation, show = game.observation, observation_writer(game, dtype)

    def observe(
        states: State, rows: np.ndarray, seats: np.ndarray, out: np.ndarray, masks: np.ndarray
    ) -> None:
        for i, row in enumerate(rows):
            show(observation, states[row], seats[i], out[i], masks[i])

    return observe


@kernel
def reveal(game: Game) -> Kernel:
    observation = game.observation
    hidden_size = observation.HIDDEN.size

    def reveal(states: State, rows: np.ndarray, out: np.ndarray) -> None:
        for i, row in enumerate(rows):
            observation.observe(states[row], 0, out[i])
            observation.reveal(states[row], out[i][out.shape[1] - hidden_size :])

    return reveal


@kernel
def results(game: Game) -> Kernel:
    rules = game.rules

    def results(
        states: State, rows: np.ndarray, scores: np.ndarray, ranks: np.ndarray, returns: np.ndarray
    ) -> None:
        for i, row in enumerate(rows):
            for seat in range(states[row].num_players):
                scores[i, seat] = rules.score(states[row], seat)
            write_ranks(rules, states[row], ranks[i])
            write_returns(rules, states[row], returns[i])

    return results


@kernel
def resample(game: Game) -> Kernel:
    rules = game.rules

    def resample(states: State, rows: np.ndarray, seats: np.ndarray, keys: np.ndarray) -> None:
        for i, row in enumerate(rows):
            states[row].chance = keys[i]
            rules.resample(states[row], seats[i])

    return resample
