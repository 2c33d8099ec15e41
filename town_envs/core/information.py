"""Information states: everything that a seat has seen since its game began, as text."""

import functools
import json
from typing import Any

import numpy as np

from town_envs.checks import InputError
from town_envs.core import history, kernels
from town_envs.core.game import Game, Position, Ruleset
from town_envs.core.outcome import MAX_SEATS
from town_envs.core.state import NOBODY
from town_envs.core.states import States
from town_envs.core.words import MAX_BYTES_A_MOVE
from town_envs.jit import Kernel, State, kernel
from town_envs.jit.simd import clear
from town_envs.system.locks import fork_safe_lock

_FIRST, _REWARDS = np.zeros(1, np.int64), np.zeros((1, MAX_SEATS), np.float32)
_GAMES_REMEMBERED = 1024
_replaying = fork_safe_lock()


def information_state(states: States, row: int, seat: int) -> str:
    start, moves = _as_text(states, row, seat)
    if (offender := states.records["offender"][row]) != NOBODY:
        moves += f"\n{offender}: forfeits"
    if states.ruleset.observes_rules and len(states.ruleset.members) > 1:
        start = f"variant {states.records['variant_index'][row]} {start}"
    return f"seat {seat} sees {start}{moves}"


def recall(states: States, row: int, seat: int) -> tuple[Position, list[tuple[int, str]]]:
    """Return the first position and a list of `(mover, move)`, as the seat saw them."""
    start, moves = _as_text(states, row, seat)
    lines = (line.partition(": ") for line in moves.split("\n")[1:])
    return json.loads(start), [(int(mover), move) for mover, _, move in lines]


def _as_text(states: States, row: int, seat: int) -> tuple[str, str]:
    if not states.logs.shape[1]:
        raise InputError(
            f"a batch of {states.game.name} keeps no moves: use a single environment, or use "
            "evaluate"
        )
    first, moves = (_recall if hasattr(states.game.history, "recall") else _replay)(
        states, row, seat
    )
    return _first_position(states.ruleset_of(row), first, seat), moves


@functools.lru_cache(_GAMES_REMEMBERED)
def _first_position(ruleset: Ruleset, first: bytes, seat: int) -> str:
    return json.dumps(ruleset.game.notation.seen_by(_game_at(ruleset, first).position(0), seat))


def _game_at(ruleset: Ruleset, state: bytes) -> States:
    game = States(ruleset, 1, lean=True)
    game.records = np.frombuffer(bytearray(state), game.records.dtype)
    return game


def has_public_moves(game: Game) -> bool:
    """Return whether the game defines what the other seats see of each move."""
    return game.information != "imperfect" or hasattr(game.notation, "move_seen_by_others")


def seen_by_others(game: Game, move: str) -> str:
    return str(getattr(game.notation, "move_seen_by_others", str)(move))


def require_public_moves(ruleset: Ruleset, purpose: str) -> None:
    game = ruleset.game
    if not has_public_moves(game):
        raise InputError(
            f"{game.name} has hidden information, so {purpose} only if its notation.py has "
            "move_seen_by_others(name)"
        )


def _recall(states: States, row: int, seat: int) -> tuple[bytes, str]:
    """Return the first state and the moves as text, using the game's own `history.recall`."""
    records, log, size = states.records, states.logs[row], states.records.itemsize
    out = np.empty(size + MAX_BYTES_A_MOVE * log.item(history.USED), np.uint8)
    length = _recall_kernel(states.game)(records, row, log, seat, out)
    return out[:size].tobytes(), out[size : size + length].tobytes().decode()


@kernel
def _recall_kernel(game: Game) -> Kernel:
    own: Any = game.history
    dtype, size = game.rules.STATE, game.rules.STATE.itemsize

    def recall(states: State, row: int, log: np.ndarray, seat: int, out: np.ndarray) -> int:
        clear(out[:size])
        return int(own.recall(states[row], log, seat, out[:size].view(dtype)[0], out[size:]))

    return recall


def _replay(states: States, row: int, seat: int) -> tuple[bytes, str]:
    """Return the first state and the moves as text, by replaying the default log."""
    ruleset, log = states.ruleset_of(row), states.logs[row]
    if log[history.USED] >= ruleset.log_size:
        raise InputError(
            f"an information state needs a game of fewer than {history.MAX_MOVES} moves"
        )
    first, actions = history.first_state_and_actions(ruleset, log)
    # If nothing is hidden, every seat sees the same moves, so all the seats share one replay.
    viewer = seat if states.game.observation.HIDDEN.size else 0
    state = first.tobytes()
    return state, _replay_from(ruleset, state, viewer).moves(actions)


class _Replay:
    """Replays one game as one seat saw it. A later call plays only the moves that are new."""

    def __init__(self, ruleset: Ruleset, first: bytes, seat: int) -> None:
        require_public_moves(ruleset, "it has information states")
        self._ruleset, self._first, self._seat = ruleset, first, seat
        self._actions: list[int] | None = None  # the actions that have been replayed

    def moves(self, actions: list[int]) -> str:
        with _replaying:
            # With `_actions` set to None, the next call starts again if this call is interrupted.
            done, self._actions = self._actions, None
            if done is None or actions[: len(done)] != done:
                self._game, self._text, done = _game_at(self._ruleset, self._first), "", []
                self._state = self._game.fields(0)
                self._view: Position | None = None
            for action in actions[len(done) :]:
                self._text += self._play(action)
            self._actions = actions
            return self._text

    def _play(self, action: int) -> str:
        """Replay one move, and return its line of the information state.

        If the move may have revealed something, the line also lists the parts of the seat's view
        that changed.
        """
        game, state, kind = self._game, self._state, self._game.game
        mover, rng_key, hides = state.to_move, state.rng_key, kind.observation.HIDDEN.size
        before = (self._view or self._seen()) if hides else {}
        move = kind.notation.move_name(state, self._ruleset.options, action)
        if hides and mover != self._seat:
            move = seen_by_others(kind, move)
        kernels.play(kind)(game.records, game.logs, _FIRST, np.array([action]), _REWARDS)
        if hides or state.rng_key != rng_key:
            self._view = self._seen()
            news = {key: new for key, new in self._view.items() if new != before.get(key)}
            move += " " + json.dumps(news)
        return f"\n{mover}: {move}"

    def _seen(self) -> Position:
        return self._game.game.notation.seen_by(self._game.position(0), self._seat)


_replay_from = functools.lru_cache(_GAMES_REMEMBERED)(_Replay)
