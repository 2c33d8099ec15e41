"""PPO (Schulman and others, 2017) for any torch policy, from top to bottom.

The loss is Stable-Baselines3's. A plain module may add a memory, which is learnt through time along
each seat's own moves, a critic that sees the full state, and losses of its own.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from town_envs.api.symmetry import renamed
from town_envs.checks import InputError
from town_envs.core.chance import derive_keys
from town_envs.core.game import Ruleset
from town_envs.core.outcome import MOST_SEATS
from town_envs.network.layers import Arrays
from town_training.policies.assessing import entropy_of, is_plain, opinion, taken
from town_training.policies.module_policy import LossBatch, ModulePolicy
from town_training.ppo.batch_collector import BatchCollector, Positions, as_floats
from town_training.ppo.onednn import quick_layers
from town_training.ppo.self_play import SelfPlayPPO

_OUR_FIGURES = {"loss", "policy_gradient_loss", "entropy_loss", "approx_kl", "clip_fraction"}
_OUR_FIGURES |= {"value_loss", "explained_variance", "n_updates", "clip_range", "learning_rate"}


class Minibatch(NamedTuple):
    """For a recurrent policy the samples lie step by step, the longest sequences first."""

    indices: np.ndarray
    steps: list[int]  # how many sequences each step has


class BatchedPPO(SelfPlayPPO):
    uses_symmetries = False
    _first_guess = 100.0  # at the policy's moves a game, unless a checkpoint knows better
    _unsaved = ("positions", "_ruleset")

    def prepare(self, tables: Sequence[Ruleset], threads: int) -> None:
        super().prepare(tables, threads)
        self._ruleset = tables[-1]
        self.collector = BatchCollector(
            tables, self.policy, self.n_envs * self.n_steps, self.n_envs, self._first_guess
        )

    def to_resume(self) -> Arrays:
        return {"moves_a_game": np.array([self.collector.moves_a_game])}

    def resume(self, arrays: Arrays) -> None:
        if "moves_a_game" in arrays:
            self._first_guess = float(arrays["moves_a_game"][0])

    def play(self) -> np.ndarray:
        started, collector = time.perf_counter(), self.collector
        self.policy.set_training_mode(False)
        vars(self).pop("positions", None)
        with quick_layers(self.policy):
            self.samples, self.positions = collector.collect(self.opponents, self.key)
        self.seconds_on_opponents = collector.seconds_on_opponents
        elsewhere = collector.seconds_in_torch + collector.seconds_on_opponents
        self.seconds_on_games = time.perf_counter() - started - elsewhere
        return np.argsort(self.samples["game"], kind="stable")

    def train(self) -> None:
        policy, history, goes_on = self.policy, defaultdict[str, list[float]](list), True
        policy.set_training_mode(True)
        self._update_learning_rate(policy.optimizer)
        for _ in range(self.n_epochs):
            history["approx_kl"].clear()
            symmetries = self._chance.integers(2**63, dtype=np.uint64)
            for batch in self.minibatches():
                with quick_layers(policy):
                    loss, figures = self._loss(batch, symmetries)
                for name, figure in figures.items():
                    history[name].append(figure.item())
                    if not np.isfinite(history[name][-1]):
                        raise InputError(
                            f"train/{name} is NaN or infinite, so training has stopped"
                        )
                if self.target_kl is not None and history["approx_kl"][-1] > 1.5 * self.target_kl:
                    goes_on = False
                    break
                policy.optimizer.zero_grad()
                loss.backward()
                torch.nn.utils.clip_grad_norm_(policy.parameters(), self.max_grad_norm)
                policy.optimizer.step()
            self._n_updates += 1
            if not goes_on:
                break
        self._record(
            {name: np.mean(each) for name, each in history.items()} | {"loss": loss.item()}
        )

    def minibatches(self) -> Iterator[Minibatch]:
        if not (isinstance(self.policy, ModulePolicy) and self.policy.is_recurrent):
            order = self._chance.permutation(self.learnt_from)
            for first in range(0, len(order), self.batch_size):
                yield Minibatch(order[first : first + self.batch_size], [])
            return
        sequences = self._sequences()
        places = self._chance.permutation(sequences.max() + 1)[sequences]
        order = np.argsort(places, kind="stable")[: len(self.learnt_from)]
        _, firsts, lengths = np.unique(places[order], return_index=True, return_counts=True)
        for number in np.unique(firsts // self.batch_size):
            own = np.flatnonzero(firsts // self.batch_size == number)
            own = own[np.argsort(-lengths[own], kind="stable")]
            steps, rows = np.nonzero(np.arange(lengths[own[0]])[:, None] < lengths[own])
            yield Minibatch(order[firsts[own[rows]] + steps], np.bincount(steps).tolist())

    def _sequences(self) -> np.ndarray:
        """For each sample, a number for its game and seat."""
        return np.asarray(MOST_SEATS * self.samples["game"].astype(np.int64) + self.samples["seat"])

    def _loss(self, batch: Minibatch, symmetries: np.uint64) -> tuple[Tensor, dict[str, Tensor]]:
        samples, policy = self.samples[batch.indices], self.policy
        indices = torch.as_tensor(batch.indices, device=self.device)
        positions = Positions(*(each.index_select(0, indices) for each in self.positions))
        if self.uses_symmetries:  # A sequence keeps one symmetry throughout.
            keys = derive_keys(
                symmetries, self._sequences()[batch.indices] if batch.steps else batch.indices
            )
            positions, samples["action"] = self._renamed(positions, samples["action"], keys)
        old_log_probs, old_values, advantages, returns, seats, actions = (
            torch.as_tensor(samples[name].copy(), device=self.device)
            for name in ("log_prob", "value", "advantage", "returns", "seats", "action")
        )
        observations, masks, actions = (
            as_floats(positions.observations),
            positions.masks,
            actions.long(),
        )
        if self.normalize_advantage and len(advantages) > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)

        value_losses, extra_losses = {}, {}
        entropy: Any
        if isinstance(policy, ModulePolicy):
            logits, values = _through_time(policy, observations, masks, batch.steps)
            if policy.reads_states:
                states = policy.states_of(observations, as_floats(positions.secrets))
                moves = observations, states, masks, actions, logits, advantages, returns[:, 0]
                extra_losses = policy.extra_losses(
                    LossBatch(*moves, 1 - self._current_progress_remaining)
                )
            if policy.has_critic:  # Search still needs values from what a seat sees.
                value_losses["play_value_loss"] = (values - returns[:, 0]).square().mean()
                values = policy.criticise(states)
            every, values = logits.log_softmax(1), values[:, None]
        elif is_plain(policy):
            every, values = opinion(policy, observations, masks)
        if isinstance(policy, ModulePolicy) or is_plain(policy):
            log_probs, entropy = taken(every, actions), entropy_of(every)
        else:
            values, log_probs, entropy = policy.evaluate_actions(
                observations, actions, masks.float()
            )
            values = values.reshape(len(actions), 1)
        if taken_names := extra_losses.keys() & _OUR_FIGURES:
            raise InputError(
                f"extra_loss needs another name than {min(taken_names)}, which is PPO's"
            )

        clip_range, clip_range_vf = self.clip_ranges()
        log_ratio = log_probs - old_log_probs
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - clip_range, 1 + clip_range)
        policy_loss = -torch.min(advantages * ratio, advantages * clipped).mean()
        entropy_loss = log_probs.mean() if entropy is None else -entropy.mean()
        change = (values[:, 0] - old_values).clamp(-clip_range_vf, clip_range_vf)
        value_losses["value_loss"] = (old_values + change - returns[:, 0]).square().mean()
        if values.shape[1] > 1:
            value_losses["rival_value_loss"] = _rivals_loss(values, returns, seats[:, None])
        loss = (
            policy_loss + self.ent_coef * entropy_loss + self.vf_coef * sum(value_losses.values())
        )
        return loss + sum(extra_losses.values()), extra_losses | value_losses | {
            "policy_gradient_loss": policy_loss,
            "entropy_loss": entropy_loss,
            "approx_kl": (ratio - 1 - log_ratio).mean(),
            "clip_fraction": ((ratio - 1).abs() > clip_range).float().mean(),
        }

    def _renamed(
        self, positions: Positions, actions: np.ndarray, keys: np.ndarray
    ) -> tuple[Positions, np.ndarray]:
        seen, masks, secrets = (each.cpu().numpy() for each in positions)
        states, action_map = renamed(self._ruleset, np.hstack([seen, secrets]), keys)
        np.put_along_axis(legal := np.empty_like(masks), action_map, masks, axis=1)
        parts = states[:, : seen.shape[1]], legal, states[:, seen.shape[1] :]
        tensors = (torch.as_tensor(each, device=self.device).contiguous() for each in parts)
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


def _rivals_loss(heads: Tensor, returns: Tensor, seats: Tensor) -> Tensor:
    """A rival's head adds to an equal share of what the mover loses."""
    places = torch.arange(1, heads.shape[1], device=heads.device)
    rivals = (seats.clamp(max=heads.shape[1]) - 1).clamp(min=1)
    values = heads[:, 1:] - heads[:, :1].detach() / (seats - 1).clamp(min=1)
    errors = (values - returns[:, 1 : heads.shape[1]]) * (places < seats)
    return (errors.square() / rivals).sum(1).mean()
