"""PPO (Schulman and others, 2017) for any torch policy.

The loss is the same as in Stable-Baselines3. A user's module may add three things: a hidden state,
a critic that sees the full state, and extra losses. A hidden state is trained by backpropagation
through time, along each seat's own moves.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from town_envs.api.symmetry import apply_symmetries
from town_envs.checks import InputError
from town_envs.core.outcome import MAX_SEATS
from town_envs.core.rng import derive_keys
from town_training.policies.module_policy import LossBatch, ModulePolicy
from town_training.policies.outputs import (
    entropy_of,
    is_plain,
    log_prob_of,
    policy_and_value,
    value_errors,
)
from town_training.ppo.actor import Positions, SamplingActor
from town_training.ppo.base import PPO
from town_training.ppo.settings import PpoSettings
from town_training.self_play.league import Opponents

_OUR_FIGURES = {"loss", "policy_gradient_loss", "entropy_loss", "approx_kl", "clip_fraction"}
_OUR_FIGURES |= {"value_loss", "explained_variance", "n_updates", "clip_range", "learning_rate"}


class Minibatch(NamedTuple):
    """The samples of one minibatch.

    For a recurrent policy, the samples are sorted by time step, and within each time step the
    longest sequences come first.
    """

    indices: np.ndarray
    steps: list[int]  # the number of sequences at each time step


class BatchedPPO(PPO):
    @torch.no_grad()
    def play(self, opponents: Opponents, key: np.uint64) -> np.ndarray:
        started, actor, games = time.perf_counter(), SamplingActor(self.policy), self.run.self_play
        self.policy.set_training_mode(False)
        vars(self).pop("positions", None)  # Free the old positions before allocating new ones.
        decisions = games.play(actor.begin, opponents, self.rollout_size, key)
        self.rollout, self.positions = actor.rollout(decisions)
        self.seconds_on_opponents = games.seconds_on_opponents
        elsewhere = actor.seconds_in_torch + games.seconds_on_opponents
        self.seconds_on_games = time.perf_counter() - started - elsewhere
        return np.argsort(self.rollout["game"], kind="stable")

    def observe(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        observations, masks, _ = (each[indices].cpu().numpy() for each in self.positions)
        return observations, masks

    def learn(self, settings: PpoSettings) -> dict[str, Any]:
        policy, history, goes_on = self.policy, defaultdict[str, list[float]](list), True
        policy.set_training_mode(True)
        for _ in range(settings.n_epochs):
            history["approx_kl"].clear()
            symmetries = self.rng.integers(2**63, dtype=np.uint64)
            for batch in self.minibatches(settings.batch_size):
                loss, figures = self._loss(settings, batch, symmetries)
                for name, figure in figures.items():
                    history[name].append(figure.item())
                    if not np.isfinite(history[name][-1]):
                        raise InputError(
                            f"train/{name} is NaN or infinite, so training has stopped"
                        )
                if settings.target_kl and history["approx_kl"][-1] > 1.5 * settings.target_kl:
                    goes_on = False
                    break
                self.optimizer.zero_grad()
                loss.backward()
                torch.nn.utils.clip_grad_norm_(policy.parameters(), settings.max_grad_norm)
                self.optimizer.step()
            self.epochs_done += 1
            if not goes_on:
                break
        return {name: np.mean(each) for name, each in history.items()} | {"loss": loss.item()}

    def minibatches(self, size: int) -> Iterator[Minibatch]:
        if not (isinstance(self.policy, ModulePolicy) and self.policy.is_recurrent):
            order = self.rng.permutation(self.learnt_from)
            for first in range(0, len(order), size):
                yield Minibatch(order[first : first + size], [])
            return
        sequences = self._sequences()
        places = self.rng.permutation(sequences.max() + 1)[sequences]
        order = np.argsort(places, kind="stable")[: len(self.learnt_from)]
        _, firsts, lengths = np.unique(places[order], return_index=True, return_counts=True)
        for number in np.unique(firsts // size):
            own = np.flatnonzero(firsts // size == number)
            own = own[np.argsort(-lengths[own], kind="stable")]
            steps, rows = np.nonzero(np.arange(lengths[own[0]])[:, None] < lengths[own])
            yield Minibatch(order[firsts[own[rows]] + steps], np.bincount(steps).tolist())

    def _sequences(self) -> np.ndarray:
        """Return a number for each sample that identifies the sample's game and seat."""
        return np.asarray(MAX_SEATS * self.rollout["game"].astype(np.int64) + self.rollout["seat"])

    def _loss(
        self, settings: PpoSettings, batch: Minibatch, symmetries: np.uint64
    ) -> tuple[Tensor, dict[str, Tensor]]:
        samples, policy = self.rollout[batch.indices], self.policy
        indices = torch.as_tensor(batch.indices, device=self.run.device)
        positions = Positions(*(each.index_select(0, indices) for each in self.positions))
        if self.run.config.policy.symmetries:  # All steps of a sequence get the same symmetry.
            keys = derive_keys(
                symmetries, self._sequences()[batch.indices] if batch.steps else batch.indices
            )
            positions, samples["action"] = self._apply_symmetries(
                positions, samples["action"], keys
            )
        old_log_probs, old_values, advantages, returns, seats, actions = (
            torch.as_tensor(samples[name].copy(), device=self.run.device)
            for name in ("log_prob", "value", "advantage", "returns", "seats", "action")
        )
        observations, masks, actions = positions.observations, positions.masks, actions.long()
        if settings.normalize_advantage and len(advantages) > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)

        value_losses, extra_losses = {}, {}
        entropy: Any
        if isinstance(policy, ModulePolicy):
            logits, values = _through_time(policy, observations, masks, batch.steps)
            if policy.reads_states:
                states = policy.states_of(observations, positions.hidden_features)
                moves = observations, states, masks, actions, logits, advantages, returns[:, 0]
                extra_losses = policy.extra_losses(LossBatch(*moves, self.progress))
            if policy.has_critic:  # `forward`'s values are trained too, because search uses them.
                value_losses["play_value_loss"] = (values - returns[:, 0]).square().mean()
                values = policy.critic_values(states)
            every, values = logits.log_softmax(1), values[:, None]
        elif is_plain(policy):
            every, values = policy_and_value(policy, observations, masks)
        if isinstance(policy, ModulePolicy) or is_plain(policy):
            log_probs, entropy = log_prob_of(every, actions), entropy_of(every)
        else:
            values, log_probs, entropy = policy.evaluate_actions(
                observations, actions, masks.float()
            )
            values = values.reshape(len(actions), 1)
        if taken_names := extra_losses.keys() & _OUR_FIGURES:
            raise InputError(
                f"extra_loss needs another name than {min(taken_names)}, because PPO logs a "
                "number of its own under that name"
            )

        clip_range, clip_range_vf = settings.clip_range, settings.clip_range_vf or np.inf
        log_ratio = log_probs - old_log_probs
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - clip_range, 1 + clip_range)
        policy_loss = -torch.min(advantages * ratio, advantages * clipped).mean()
        entropy_loss = log_probs.mean() if entropy is None else -entropy.mean()
        change = (values[:, 0] - old_values).clamp(-clip_range_vf, clip_range_vf)
        value_losses["value_loss"] = (old_values + change - returns[:, 0]).square().mean()
        if values.shape[1] > 1:
            errors = value_errors(values, returns, seats[:, None])[:, 1:].sum(1)
            valued = (seats.clamp(max=values.shape[1]) - 1).clamp(min=1)
            value_losses["rival_value_loss"] = (errors / valued).mean()
        loss = (
            policy_loss
            + settings.ent_coef * entropy_loss
            + settings.vf_coef * sum(value_losses.values())
        )
        return loss + sum(extra_losses.values()), extra_losses | value_losses | {
            "policy_gradient_loss": policy_loss,
            "entropy_loss": entropy_loss,
            "approx_kl": (ratio - 1 - log_ratio).mean(),
            "clip_fraction": ((ratio - 1).abs() > clip_range).float().mean(),
        }

    def _apply_symmetries(
        self, positions: Positions, actions: np.ndarray, keys: np.ndarray
    ) -> tuple[Positions, np.ndarray]:
        seen, masks, unseen = (each.cpu().numpy() for each in positions)
        states, action_map = apply_symmetries(
            self.run.config.rulesets[-1], np.hstack([seen, unseen]), keys
        )
        np.put_along_axis(legal := np.empty_like(masks), action_map, masks, axis=1)
        parts = states[:, : seen.shape[1]], legal, states[:, seen.shape[1] :]
        tensors = (torch.as_tensor(each, device=self.run.device).contiguous() for each in parts)
        return Positions(*tensors), action_map[np.arange(len(keys)), actions]


def _through_time(
    policy: ModulePolicy, observations: Tensor, masks: Tensor, steps: list[int]
) -> tuple[Tensor, Tensor]:
    if not steps:
        return policy.outputs(observations, masks)[:2]
    hidden: Any = policy.initial_hidden(steps[0])
    outputs = []
    for seen, legal in zip(observations.split(steps), masks.split(steps), strict=True):
        *answer, hidden = policy.outputs(seen, legal, hidden[: len(seen)])
        outputs.append(answer)
    logits, values = map(torch.cat, zip(*outputs, strict=True))
    return logits, values
