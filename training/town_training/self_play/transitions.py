"""The transitions that `run.collect` returns, and the code that records them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from town_envs.agents.user_agents import Context, checked_choices, takes_context
from town_envs.checks import InputError
from town_envs.core.states import States
from town_training.self_play.games import Choose, Decisions, Trajectories


class Transitions(NamedTuple):
    """The decisions that `Run.collect` played, as a named tuple of tensors on the run's device.

    Each of the `n` rows is one decision of one seat. The rows are sorted by game and then by seat,
    and each seat's decisions are in the order of play.

    Attributes:
        observations: float32 `[n, observation_size]`. What the seat saw when it decided.
        action_masks: bool `[n, num_actions]`. True for each action that was legal.
        actions: int64 `[n]`. The action that the seat played.
        rewards: float32 `[n]`. The sum of the rewards that the seat received between this decision
            and its next decision, or the end of the game.
        next_observations: float32 `[n, observation_size]`. The observation at the same seat's next
            decision. The row is all zeros where `terminated` is true.
        next_action_masks: bool `[n, num_actions]`. The action mask at the same seat's next
            decision. The row is all false where `terminated` is true.
        terminated: bool `[n]`. True for the seat's last decision in the game.
        games: int64 `[n]`. The number of the game. Game numbers are unique only within one call of
            `collect`.
        seats: int64 `[n]`. The seat that made the decision.
    """

    observations: Tensor
    action_masks: Tensor
    actions: Tensor
    rewards: Tensor
    next_observations: Tensor
    next_action_masks: Tensor
    terminated: Tensor
    games: Tensor
    seats: Tensor


class Actor:
    """Calls a user's `act` function for the learner's moves, and records the function's inputs."""

    def __init__(self, act: Callable[..., Any], size: int, device: torch.device) -> None:
        self._act, self._size, self._device = act, size, device
        self._shown: list[tuple[np.ndarray, np.ndarray]] = []

    def begin(self, states: States, games: np.ndarray) -> Choose:
        is_first = np.ones((len(games), states.ruleset.num_players), np.bool_)
        wants_context = takes_context(self._act)

        def choose(rows: np.ndarray, seats: np.ndarray) -> np.ndarray:
            observations, masks = states.observe(rows, seats)
            self._shown.append((observations[:, : self._size], masks.view(np.bool_)))
            # These are copies, so `act` may change them in place.
            given = (torch.tensor(each, device=self._device) for each in self._shown[-1])
            context = Context(games[rows], seats.copy(), is_first[rows, seats])
            is_first[rows, seats] = False
            with torch.no_grad():
                actions = self._act(*given, **({"context": context} if wants_context else {}))
            if isinstance(actions, tuple) and any(getattr(each, "ndim", 0) for each in actions):
                raise InputError(f"act must return only the actions, not {len(actions)} values")
            actions = actions.cpu().numpy() if isinstance(actions, Tensor) else actions
            # `act` may reuse its array.
            return checked_choices("act", states, rows, actions).copy()

        return choose

    def transitions(self, decisions: Decisions) -> Transitions:
        order, rewards, is_last = Trajectories.of(decisions)
        now = [np.concatenate(column)[order] for column in zip(*self._shown, strict=True)]
        later = [np.roll(column, -1, axis=0) for column in now]
        for column in later:
            column[is_last] = 0
        whose = decisions.game[order].astype(np.int64), decisions.seat[order]
        columns = *now, decisions.action[order], rewards, *later, is_last, *whose
        return Transitions(*(torch.as_tensor(column, device=self._device) for column in columns))
