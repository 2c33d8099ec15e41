"""The compiled loops that `States` calls. They do not check their arguments."""

import math

import numpy as np

from town_envs.core.game import Game
from town_envs.core.observing import observation_writer, write_observation
from town_envs.core.outcome import play_with_rewards, start_variant, write_ranks, write_returns
from town_envs.core.permutations import copy_values
from town_envs.core.state import is_legal
from town_envs.jit import Kernel, State, kernel
from town_envs.jit.simd import clear
from town_envs.jit.stack import empty


@kernel
def deal(game: Game) -> Kernel:
    rules, history = game.rules, game.history

    def deal(
        states: State, logs: np.ndarray, blanks: State, rows: np.ndarray, keys: np.ndarray
    ) -> None:
        for i, row in enumerate(rows):
            states[row].rng_key = keys[i]
            start_variant(rules, states[row], blanks)
            history.begin(states[row], logs[row])

    return deal


@kernel
def start_from(game: Game) -> Kernel:
    rules, history = game.rules, game.history

    def start_from(states: State, logs: np.ndarray, rows: np.ndarray, keys: np.ndarray) -> None:
        """Start games from the positions that `notation.read` has written."""
        for i, row in enumerate(rows):
            states[row].rng_key = keys[i]
            rules.offer_moves(states[row])
            history.begin(states[row], logs[row])

    return start_from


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
    rules, history = game.rules, game.history

    def play(
        states: State, logs: np.ndarray, rows: np.ndarray, actions: np.ndarray, rewards: np.ndarray
    ) -> None:
        for i, row in enumerate(rows):
            play_with_rewards(rules, history, states[row], logs[row], actions[i], rewards[i])

    return play


@kernel
def observe(game: Game, dtype: np.dtype) -> Kernel:
    observation, history, show = game.observation, game.history, observation_writer(game, dtype)

    def observe(
        states: State,
        logs: np.ndarray,
        rows: np.ndarray,
        seats: np.ndarray,
        out: np.ndarray,
        masks: np.ndarray,
    ) -> None:
        for i, row in enumerate(rows):
            show(observation, history, states[row], logs[row], seats[i], out[i], masks[i])

    return observe


@kernel
def reveal(game: Game, with_observation: bool) -> Kernel:
    """Build the kernel that writes the hidden fields at the end of each row of `out`.

    If `with_observation` is true, the seat's observation is written before the hidden fields.
    """
    observation, history, hidden = game.observation, game.history, game.observation.HIDDEN
    size, by_seat = hidden.size, [hidden[name] for name in getattr(observation, "BY_SEAT", ())]
    # For each field in `BY_SEAT`: its start, and its number of values for one seat.
    spans = np.array([(each.start, math.prod(each.shape[1:])) for each in by_seat], np.int64)
    spans = spans.reshape(-1, 2)

    def reveal(
        states: State, logs: np.ndarray, rows: np.ndarray, seats: np.ndarray, out: np.ndarray
    ) -> None:
        in_seat_order, seen = empty(size, np.float32), out.shape[1] - size
        for i, row in enumerate(rows):
            state, features = states[row], out[i, seen:]
            seat = seats[i] % state.num_players
            if with_observation:
                write_observation(observation, history, state, logs[row], seat, out[i, :seen])
            clear(features)
            observation.reveal(state, features)
            for field in range(len(spans) if seat else 0):
                start, width = spans[field]
                before, all_seats = width * seat, width * state.num_players
                copy_values(in_seat_order, 0, features, start, all_seats)
                copy_values(features, start, in_seat_order, before, all_seats - before)
                copy_values(features, start + all_seats - before, in_seat_order, 0, before)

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
    rules, history, hides = game.rules, game.history, game.observation.HIDDEN.size > 0

    def resample(
        states: State, logs: np.ndarray, rows: np.ndarray, seats: np.ndarray, keys: np.ndarray
    ) -> None:
        for i, row in enumerate(rows):
            states[row].rng_key = keys[i]
            history.resample(rules, states[row], seats[i], logs[row], hides)

    return resample
