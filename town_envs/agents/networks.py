"""An agent that plays the moves of a network, without search."""

import copy
from typing import Any, Self

import numpy as np

from town_envs.agents.base import BatchedAgent, identity_of
from town_envs.agents.evaluators import Evaluator, pick_actions
from town_envs.api.opponents.bots import Bot, NewGames
from town_envs.core.game import Ruleset
from town_envs.core.states import States


class NetworkAgent(BatchedAgent):
    """Plays a network's most likely move, or with `sample` samples a move from its policy."""

    evaluator: Evaluator

    def __init__(
        self, evaluator: Evaluator, *, sample: bool = False, seed: int | None = None
    ) -> None:
        super().__init__(seed)
        self.name, self.evaluator, self.sample = evaluator.name, evaluator, sample
        self.has_memory, self.sees_many_games = evaluator.has_memory, evaluator.sees_many_games
        self.runs_user_code |= evaluator.runs_user_code

    @property
    def trained_on(self) -> Ruleset | None:
        return self.evaluator.trained_on

    def identity(self, ruleset: Ruleset) -> list[Any] | None:
        trained = self.evaluator.compiled(ruleset.game)
        return None if trained is None else identity_of(self, ruleset, trained.network.uses_tanh)

    def check(self, ruleset: Ruleset) -> None:
        self.evaluator.check(ruleset)

    def settings(self, ruleset: Ruleset) -> dict[str, Any]:
        checksum = self.evaluator.checksum(ruleset.game)
        return {"sample": self.sample} | ({"weights_sha256": checksum} if checksum else {})

    def sampling(self) -> Self:
        agent = self if self.sample else copy.copy(self)
        agent.sample = True
        return agent

    def new_bot(self, states: States) -> Bot:
        return _RecurrentBot(self, states) if self.has_memory else self

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        return self.evaluator.actions(states, rows, keys, self.sample)

    def action_scores(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        return self.policy_and_value(states, rows)[0]

    def policy_and_value(self, states: States, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return log-probabilities `[rows, actions]` and values `[rows, seats]`."""
        return self.evaluator.policy_and_value(states, rows)


class _RecurrentBot(Bot):
    """Keeps a network's hidden state for each game and seat."""

    def __init__(self, agent: NetworkAgent, states: States) -> None:
        self._agent, first = agent, agent.evaluator.initial_hidden(1)
        self._is_first = np.ones((len(states), states.ruleset.num_players), np.bool_)
        self._hidden = np.zeros((*self._is_first.shape, *first.shape[1:]), first.dtype)

    def restart(self, states: States, games: NewGames) -> None:
        self._is_first[games.rows] = True

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        evaluator, seats = self._agent.evaluator, states.to_move[rows]
        hidden = self._hidden[rows, seats]
        if (is_first := self._is_first[rows, seats]).any():
            hidden[is_first] = evaluator.initial_hidden(int(is_first.sum()))
        log_probs, self._hidden[rows, seats] = evaluator.policy_and_hidden(states, rows, hidden)
        self._is_first[rows, seats] = False
        return pick_actions(log_probs, keys, self._agent.sample)

    def snapshot(self) -> Any:
        return self._is_first.copy(), self._hidden.copy()

    def restore(self, snapshot: Any) -> None:
        self._is_first[:], self._hidden[:] = snapshot
