"""The memory of an agent that is asked through `act(env)`, and is not told where games begin."""

import weakref
from typing import Any, NamedTuple

import numpy as np

from town_envs.api.opponents.bots import BaseAgent
from town_envs.api.opponents.lineup import LineUp, random_game_numbers
from town_envs.api.single.base import ONLY_ROW, SingleGame
from town_envs.core.history import USED
from town_envs.core.information import has_public_moves

_MAX_DECISIONS = 4096  # that are kept for one seat of a game, with all the copies of that game


class _Decision(NamedTuple):
    log_length: int  # It grows with every move.
    information_state: str
    snapshot: Any  # of the memory after this decision


class _Game(NamedTuple):
    numbers: np.ndarray  # Its one entry is the game's number.
    decisions: dict[int, list[_Decision]]  # by seat


class Memories(weakref.WeakKeyDictionary[object, _Game]):
    """The decisions so far, by game and seat. A game is forgotten once no environment holds it.

    The memory for a decision is that after the last one which led to this position. So asking twice
    in one position changes nothing, and nor does playing on in a copy of the environment.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()  # The games of this process mean nothing in another.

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
