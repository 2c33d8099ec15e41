"""The compiled parts of the game loop, and of an environment that plays the opponents.

The *learner* is the user's agent, whose moves arrive through the environment's `step`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from town_envs.api.opponents.bots import CompiledPolicy
from town_envs.core.game import Game
from town_envs.core.outcome import MAX_SEATS, play_with_rewards, start_variant, write_returns
from town_envs.core.rng import derive
from town_envs.core.state import NOBODY, is_over
from town_envs.jit import Kernel, State, compiled, kernel

DEAL = -1  # This value replaces the learner's action when a new game should be dealt.
MAX_POLICIES = 2  # the maximum number of different compiled policies in one environment
MAX_DEALS = 1000  # the maximum number of games in a row that end before the learner's first move

# The record that an environment keeps for each game. The decision stream supplies the random keys
# for the choice of the learner's seat and for the opponents' moves.
SEAT_RECORD = np.dtype(
    [
        ("deal_stream", np.uint64),
        ("deals", np.int64),  # the index of the next key in `deal_stream`
        ("decision_stream", np.uint64),
        ("decisions", np.int64),  # the index of the next key in `decision_stream`
        ("seat", np.int64),  # the learner's seat
        ("fixed_seat", np.int64),  # NOBODY if the learner's seat is drawn for each game
        ("policy", np.int8, (MAX_SEATS,)),  # each seat's policy, starting at the learner's seat
    ],
    align=True,
)


@kernel
def next_decisions(game: Game) -> Kernel:
    def next_decisions(
        states: State, seated: np.ndarray, waits: np.ndarray, rows: np.ndarray, *arrays: Any
    ) -> int:
        """Find the games among `rows` in which a bot moves now, and return their number.

        The games are written to `moving`, and their random keys to `keys`. An agent whose entry in
        `waits` is true moves only when no other agent can move.
        """
        streams, used, moving, keys = arrays
        count = 0
        for waiting in False, True:
            for row in rows:
                mover = NOBODY if is_over(states[row]) else seated[row, states[row].to_move]
                if mover != NOBODY and waits[mover] == waiting:
                    moving[count], keys[count] = row, derive(streams[row], used[row])
                    used[row] += 1
                    count += 1
            if count:
                break
        return count

    return next_decisions


@kernel
def seed_seats(game: Game) -> Kernel:
    def seed_seats(
        seat_records: State,
        rows: np.ndarray,
        indices: np.ndarray,
        deals: np.uint64,
        seat_record: np.uint64,
    ) -> None:
        for i, row in enumerate(rows):
            seat_records[row].deal_stream, seat_records[row].deals = derive(deals, indices[i]), 0
            seat_records[row].decision_stream, seat_records[row].decisions = (
                derive(seat_record, indices[i]),
                1,
            )

    return seed_seats


@compiled
def deal_game(
    rules: Any, history: Any, state: State, log: np.ndarray, blanks: State, seat_record: State
) -> None:
    """Choose the learner's seat, and deal the next game from the record's deal stream."""
    seat_record.seat = max(seat_record.fixed_seat, 0)
    if seat_record.fixed_seat == NOBODY and state.num_players > 1:
        seat_record.seat = _next_key(seat_record) % np.uint64(state.num_players)
    state.rng_key = derive(seat_record.deal_stream, seat_record.deals)
    seat_record.deals += 1
    start_variant(rules, state, blanks)
    history.begin(state, log)


@compiled
def _next_key(seat_record: State) -> np.uint64:
    seat_record.decisions += 1
    return derive(seat_record.decision_stream, seat_record.decisions - 1)


@kernel
def deal_games(game: Game) -> Kernel:
    rules, history = game.rules, game.history

    def deal_games(
        states: State, logs: np.ndarray, blanks: State, seat_records: State, rows: np.ndarray
    ) -> None:
        for row in rows:
            deal_game(rules, history, states[row], logs[row], blanks, seat_records[row])

    return deal_games


def turn_taker(game: Game, policies: Sequence[CompiledPolicy]) -> Callable[..., bool]:
    """Build the compiled function that plays one turn of the learner, for use inside a kernel.

    `policies` are the opponents' policies. A solo game has none, and there can be at most
    `MAX_POLICIES`.
    """
    rules, history, is_mixed = game.rules, game.history, len(policies) > 1
    first, last = (policies[0], policies[-1]) if policies else (_NO_POLICY, _NO_POLICY)
    first_move, first_module = first.move, first.module_of(game)
    last_move, last_module = last.move, last.module_of(game)

    @compiled
    def take_turn(
        state: State,
        log: np.ndarray,
        blanks: State,
        seat_record: State,
        action: int,
        rewards: np.ndarray,
    ) -> bool:
        """Make the learner's move or deal a game, and then move for the opponents.

        The opponents' moves are the same as `LineUp` would make. After a move, `rewards` holds each
        seat's reward. The function returns False if `MAX_DEALS` games in a row ended before the
        learner's first move.
        """
        for _ in range(MAX_DEALS):
            if action == DEAL:
                deal_game(rules, history, state, log, blanks, seat_record)
            else:
                play_with_rewards(rules, history, state, log, action, rewards)
            while state.to_move != seat_record.seat and not is_over(state):
                place, key = state.to_move - seat_record.seat, _next_key(seat_record)
                if is_mixed and seat_record.policy[place + state.num_players * (place < 0)]:
                    answer = last_move(last_module, state, key)
                else:
                    answer = first_move(first_module, state, key)
                history.play(rules, state, answer, log)
            if not is_over(state):
                return True
            if action != DEAL:
                if state.num_players > 1:  # A multiplayer game gives its rewards only at the end.
                    write_returns(rules, state, rewards)
                return True
        return False

    return take_turn


@compiled
def _no_move(module: Any, state: State, key: np.uint64) -> int:
    return 0


_NO_POLICY = CompiledPolicy("none", _no_move, lambda game: game.rules)
