"""What `run.collect` gives: a transition for each decision that a user's `act` made."""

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
    """A row for each decision, sorted by game and then by seat. One seat's rows are in order."""

    observations: Tensor  # float32 [n, observation_size]
    action_masks: Tensor  # bool [n, num_actions]
    actions: Tensor  # int64 [n]
    rewards: Tensor  # float32 [n]: paid to that seat until its next decision, or until the end
    next_observations: Tensor  # at that seat's next decision; zeros if it has none
    next_action_masks: Tensor
    terminated: Tensor  # bool [n]: true for the seat's last decision in the game
    games: Tensor  # int64 [n]
    seats: Tensor  # int64 [n]


class Actor:
    """Asks `act` for the learner's moves, and keeps what it was shown."""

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
                raise InputError(f"act must return only the actions, not {len(actions)} things")
            actions = actions.cpu().numpy() if isinstance(actions, Tensor) else actions
            return checked_choices("act", states, rows, actions).copy()  # `act` may reuse it.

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
