"""Presents each draw of a game as a chance node, using the game's ordinary compiled rules.

A deal or a move is tried on a copy of the state, which also holds the outcomes that have been
chosen so far. If the rules need one more draw, the copy is discarded. The set that the rules tried
to draw from then becomes the next chance node.
"""

import functools
from typing import Any, Self

import numpy as np

from town_envs.checks import shown, whole_number
from town_envs.core.game import Game, Ruleset
from town_envs.core.history import USED
from town_envs.core.observing import write_observation
from town_envs.core.outcome import play_with_rewards, start
from town_envs.core.state import is_legal
from town_envs.core.states import IllegalMoveError, States
from town_envs.jit import Kernel, State, kernel, specialised
from town_envs.jit.records import copy_state
from town_envs.jit.stack import zeros

DEAL = -1
_MAX_DRAWS = 64  # the maximum number of draws in one deal or move
_ILLEGAL = -1


def _with_outcomes(state: np.dtype) -> np.dtype:
    own = [(name, state[name]) for name in state.names or ()]
    counts = [(name, np.int64) for name in ("outcome_count", "draws", "possible")]
    return np.dtype([*own, *counts, ("outcomes", np.int8, (_MAX_DRAWS,))], align=True)


@kernel
def _attempt(game: Game) -> Kernel:
    rules, history = game.rules, game.history
    trial_dtype = _with_outcomes(rules.STATE)
    words = trial_dtype.itemsize // 8

    def attempt(
        states: State, log: np.ndarray, rewards: np.ndarray, action: int, outcomes: np.ndarray
    ) -> int:
        """Try a deal or move. Return the set for the next draw, or 0 if no draw is missing."""
        if action != DEAL and not is_legal(states[0], action):
            return _ILLEGAL
        row, used = zeros(words, np.uint64), log[USED]
        copy_state(row, states[0])
        trial: State = row.view(trial_dtype)[0]
        trial.outcome_count = len(outcomes)
        for index, outcome in enumerate(outcomes):
            trial.outcomes[index] = outcome
        if action == DEAL:
            start(rules, trial)
        else:
            play_with_rewards(rules, history, trial, log, action, rewards)
        if trial.draws > trial.outcome_count:
            log[USED] = used
            return int(trial.possible)
        copy_state(states[0], row)
        if action == DEAL:
            history.begin(states[0], log)
        return 0

    return attempt


@functools.cache
def _entry_point(game: Game) -> Kernel:
    arrays = (np.zeros(1, kind) for kind in (game.rules.STATE, np.uint32, np.float64))
    return specialised(_attempt(game), *arrays, DEAL, np.zeros(1, np.int8))


@kernel
def _observer(game: Game) -> Kernel:
    observation, history = game.observation, game.history

    def observe_one(states: State, log: np.ndarray, seat: int, out: np.ndarray) -> None:
        write_observation(observation, history, states[0], log, seat, out)

    return observe_one


class ExplicitGame:
    """One game in which the caller chooses the outcome of every draw.

    At a chance node, `pending` is the deal or move that is drawing, and `states` still holds the
    position from before that deal or move.
    """

    def __init__(self, ruleset: Ruleset, dealt: States | None = None) -> None:
        self.states, self.rewards = dealt or States(ruleset, 1), np.zeros(ruleset.num_players)
        self.to_move: int = self.states.to_move.item()
        self.pending: int | None = None
        self.drawn: tuple[int, ...] = ()
        self._possible = 0
        if dealt is None:
            self._try(DEAL, ())

    def outcomes(self) -> list[int]:
        """Return the possible outcomes of the current chance node, which are equally likely."""
        return [bit for bit in range(self._possible.bit_length()) if self._possible >> bit & 1]

    def observation(self, seat: int) -> np.ndarray:
        """Return a seat's float32 observation. During the deal, the observation is all zeros."""
        states, ruleset = self.states, self.states.ruleset
        out = np.zeros(ruleset.layout.size, np.float32)
        seat = whole_number("a seat", seat, 0, len(self.rewards) - 1)
        if self.pending != DEAL:
            _observer(states.game)(states.records, states.logs[0], seat, out)
        return out

    def apply(self, action: int) -> None:
        """Make a move or, at a chance node, apply an outcome."""
        if self.pending is None:
            if action == DEAL or not self._try(action, ()):
                raise self.states.illegal_move(0, action)
        elif action >= 0 and self._possible >> action & 1:
            self._try(self.pending, (*self.drawn, action))
        else:
            raise IllegalMoveError(
                f"this chance node cannot give {shown(action)}, only {self.outcomes()}"
            )

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        clone = object.__new__(type(self))
        vars(clone).update(vars(self), states=self.states.copy(), rewards=self.rewards.copy())
        return clone

    def _try(self, action: int, drawn: tuple[int, ...]) -> bool:
        states = self.states
        possible = _entry_point(states.game)(
            states.records, states.logs[0], self.rewards, action, np.array(drawn, np.int8)
        )
        if possible != _ILLEGAL:
            self._possible, self.to_move = possible, states.to_move.item()
            self.pending, self.drawn = (action, drawn) if possible else (None, ())
        return bool(possible != _ILLEGAL)
