"""Keeps TOWN66's log of moves, and gives each player the past moves without the hidden tiles."""

from typing import TYPE_CHECKING, Any

import numpy as np

from town_envs.core.game import Ruleset
from town_envs.core.history import USED, append
from town_envs.games.tiles.town import TILES
from town_envs.games.town66 import recalling, resampling
from town_envs.games.town66.log import (
    EXCHANGED,
    EXCHANGES_AT_START,
    FIRST,
    PLACED,
    SEAT_BITS,
    SHAPES_AT,
    kind_of,
    seat_of,
    word_for,
)
from town_envs.games.town66.observation import LAYOUT, MOVE_WIDTH
from town_envs.games.town66.rules import DISCARD, EXCHANGE, KEEP, RETIRE, SEATS, all_but_slot
from town_envs.jit import Kernel, State, compiled, kernel
from town_envs.jit.bits import only, write_bits

if TYPE_CHECKING:
    from town_envs.core.game import Game, Rules
    from town_envs.core.states import States

NEEDED_IN_BATCHES = True
_HISTORY_AT = LAYOUT.size
_MAX_TURNS = TILES - 1 + SEATS


def log_size(ruleset: Ruleset) -> int:
    return int(FIRST + _MAX_TURNS * (2 + ruleset.options.max_exchanges) + 1) // 2 * 2


@compiled
def begin(state: State, log: np.ndarray) -> None:
    log[USED], log[EXCHANGES_AT_START] = FIRST, state.exchanges


@compiled
def play(rules: "Rules", state: State, action: int, log: np.ndarray) -> None:
    seat, before = np.int64(state.to_move), state.hands[state.to_move]
    rules.play(state, action)
    kind = (action >= EXCHANGE) + (action >= DISCARD) + (action >= KEEP) + (action >= RETIRE)
    after = state.hands[seat]
    given = all_but_slot(before, action - EXCHANGE) if kind == EXCHANGED else before & ~after
    append(log, word_for(seat, kind, given, after & ~(before & ~given), after))  # type: ignore[arg-type]


@compiled
def resample(rules: "Rules", state: State, seat: int, log: np.ndarray, hides: bool) -> None:
    resampling.resample(state, seat, log[FIRST : log[USED]])


@compiled
def observed(state: State) -> int:
    return int(MOVE_WIDTH * state.history)


@compiled
def observe(state: State, seat: int, log: np.ndarray, out: np.ndarray) -> None:
    for age in range(state.history):
        at: Any = np.int64(log[USED]) - 1 - age
        word: Any = np.int64(log[max(at, 0)])
        place = seat_of(word) - seat
        is_public = (place == 0) | (kind_of(word) == PLACED)
        place += state.num_players * (place < 0)
        seen = word & ~SEAT_BITS & only(MOVE_WIDTH if is_public else SHAPES_AT) - 1 | only(place)
        write_bits(out, _HISTORY_AT + MOVE_WIDTH * age, seen if at >= FIRST else 0, MOVE_WIDTH)


@kernel
def _retrace(game: "Game") -> Kernel:
    def retrace(hands: np.ndarray, words: np.ndarray, moves: np.ndarray) -> None:
        resampling.retrace(hands, words, moves[0], moves[1])
        for move, word in enumerate(words):
            moves[2, move], moves[3, move] = seat_of(word), kind_of(word)

    return retrace


def retraced(states: "States", row: int) -> tuple[list[int], list[list[int]]]:
    """Return the starting hands, and `[given, drawn, seat, kind]` for each move.

    `given` and `drawn` are the bit sets of the tiles that left and that entered the seat's hand.
    """
    log, hands = states.logs[row], states.records["hands"][row].copy()
    words = log[FIRST : log[USED]]
    traced = np.zeros((4, len(words)), np.int64)
    _retrace(states.game)(hands, words, traced)
    return hands.tolist(), traced.T.tolist()


recall = recalling.recall
