"""Keeps the memory of an agent that the user calls directly through `act(env)`.

Such an agent is not told when a game begins, so this module works that out.
"""

import weakref
from typing import Any, NamedTuple

import numpy as np

from town_envs.api.opponents.bots import BaseAgent
from town_envs.api.opponents.lineup import LineUp, random_game_numbers
from town_envs.api.single.base import ONLY_ROW, SingleGame
from town_envs.core.history import USED
from town_envs.core.information import has_public_moves

_MAX_DECISIONS = 4096  # the most decisions kept for one seat of a game and of its copies


class _Decision(NamedTuple):
    log_length: int  # The log grows with every move.
    information_state: str
    snapshot: Any  # the agent's memory after this decision


class _Game(NamedTuple):
    numbers: np.ndarray  # an array whose only entry is the game's number
    decisions: dict[int, list[_Decision]]  # by seat


class Memories(weakref.WeakKeyDictionary[object, _Game]):
    """An agent's past decisions, by game and seat.

    A game is forgotten when no environment holds it any more. Each decision starts from the memory
    of the latest earlier decision that led to the current position. Asking twice in the same
    position therefore does not disturb the memory, and neither does playing on in a copy of the
    environment.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle as empty, because these games do not exist in another process.
        return type(self), ()

    def step(self, agent: BaseAgent, env: SingleGame, keys: np.ndarray) -> int:
        states = env.started()
        seat, log_length = int(states.to_move[0]), int(states.logs[0, USED])
        seen = env.information_state(seat) + "\n" if has_public_moves(states.game) else ""
        game = self.setdefault(env.game_token, _Game(random_game_numbers(1), {}))
        decisions = game.decisions.setdefault(seat, [])
        earlier = [
            each
            for each in decisions
            if each.log_length < log_length and seen.startswith(each.information_state)
        ]
        lineup = LineUp(states, [agent])
        if earlier:
            lineup.restore(max(reversed(earlier), key=lambda each: each.log_length).snapshot)
        else:
            lineup.restart(ONLY_ROW, keys, game.numbers)
        action = int(lineup.ask(ONLY_ROW, keys)[0])
        decisions[:] = [each for each in decisions if each[:2] != (log_length, seen)]
        decisions.append(_Decision(log_length, seen, lineup.snapshot()))
        del decisions[:-_MAX_DECISIONS]
        return action
