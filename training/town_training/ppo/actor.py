"""Playing a rollout with a torch policy: sampling its moves, and recording what PPO needs."""

import time
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from town_envs.checks import InputError
from town_envs.core.states import States
from town_training.policies.module_policy import ModulePolicy
from town_training.policies.outputs import Policy, is_plain, log_prob_of, policy_and_value, sampled
from town_training.ppo.rollouts import SAMPLE
from town_training.self_play.games import Choose, Decisions


class Positions(NamedTuple):
    """The network's inputs, with one row for each sample, on the policy's device."""

    observations: Tensor
    masks: Tensor
    hidden_features: Tensor  # the hidden part of `state(seat)`, if the policy reads it


class SamplingActor:
    def __init__(self, policy: Policy) -> None:
        self._policy, self._is_plain = policy, is_plain(policy)
        self._module = policy if isinstance(policy, ModulePolicy) else None
        self._positions: list[Positions] = []
        self._outputs: list[tuple[np.ndarray, np.ndarray]] = []
        self.seconds_in_torch = 0.0

    def begin(self, states: States, games: np.ndarray) -> Choose:
        shape = len(games), states.ruleset.num_players
        hidden = self._module.initial_hidden(shape[0] * shape[1]) if self._module else None
        hidden = None if hidden is None else hidden.clone().unflatten(0, shape)
        return lambda rows, seats: self._choose(states, rows, seats, hidden)

    def rollout(self, decisions: Decisions) -> tuple[np.ndarray, Positions]:
        """Return a sample record for each decision, and the positions of those decisions."""
        samples = np.zeros(len(decisions.game), SAMPLE)
        *columns, outcomes = decisions
        for name, column in zip(Decisions._fields, columns, strict=False):
            samples[name] = column
        samples["outcome"][:, : outcomes.shape[1]] = outcomes
        samples["log_prob"], samples["value"] = np.concatenate(self._outputs, axis=1)
        return samples, Positions(*map(torch.cat, zip(*self._positions, strict=True)))

    def _choose(
        self, states: States, rows: np.ndarray, seats: np.ndarray, hidden: Tensor | None
    ) -> np.ndarray:
        policy, module = self._policy, self._module
        seen, legal = states.observe(rows, seats)
        unseen: Any = (
            states.hidden_features(rows, seats) if module and module.reads_states else seen[:, :0]
        )
        started, legal = time.perf_counter(), legal.view(np.bool_)
        kept = Positions(
            *(torch.from_numpy(each).to(policy.device) for each in (seen, legal, unseen))
        )
        self._positions.append(kept)
        if module:
            memory = None if hidden is None else hidden[rows, seats]
            logits, values, memory = module.outputs(kept.observations, kept.masks, memory)
            if hidden is not None and memory is not None:
                hidden[rows, seats] = memory
            if module.has_critic:
                values = module.critic_values(
                    module.states_of(kept.observations, kept.hidden_features)
                )
            log_probs = logits.log_softmax(1)
        elif self._is_plain:  # The policy gets a copy, because its layers may work in place.
            log_probs, values = policy_and_value(policy, kept.observations.clone(), kept.masks)
        if module or self._is_plain:
            actions = sampled(log_probs)
            chosen = log_prob_of(log_probs, actions)
        else:
            actions, values, chosen = policy(kept.observations.clone(), action_masks=legal.copy())
        values = values.reshape(len(rows), -1)[:, 0]
        self._outputs.append((chosen.cpu().numpy(), values.cpu().numpy()))
        self.seconds_in_torch += time.perf_counter() - started
        if not np.isfinite(self._outputs[-1]).all():
            raise InputError("the policy gives logits or values that are NaN or infinite")
        return np.asarray(actions.cpu())
