"""Expert iteration: play games with search, train a network on them, and keep the better network.

The *champion* is the network that guides the search, and that checkpoints hold. The *challenger* is
the network that is trained. Whenever the challenger beats the champion, the challenger's weights
are copied to the champion.
"""

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.utils import update_learning_rate

from town_envs.agents import BatchedAgent
from town_envs.agents.search.agents import ExpertAgent
from town_envs.arena.evaluation.evaluate import evaluate
from town_envs.core.rng import derive_keys
from town_envs.core.states import States
from town_training.algorithm import Algorithm
from town_training.expert_iteration.games import Games, play_games
from town_training.expert_iteration.settings import SearchSettings
from town_training.policies.devices import torch_threads
from town_training.policies.networks import PolicyNetwork
from town_training.policies.outputs import MASKED, policy_and_value, value_errors
from town_training.policies.state_dicts import (
    as_arrays,
    as_state,
    load_weights,
    optimizer_arrays,
    prefixed,
    restore_optimizer,
    under,
    weights_of,
)
from town_training.run import Run

_MAX_GRAD_NORM = 1.0
# This many games share each call from Python, because one call costs as much as a small search.
_GAMES_TOGETHER = 32
# The keys under which a checkpoint stores the fields of `Games`, in the order of those fields.
_BUFFER_KEYS = "tables", "deals", "lengths", "actions", "favourites", "weights", "values"


def reverse_kl(log_probs: torch.Tensor, weights: torch.Tensor, ent_coef: float) -> torch.Tensor:
    """Return the policy loss: the reverse KL divergence from the search's action weights.

    The loss is KL(policy ‖ weights) over the moves that the search tried, minus an entropy bonus,
    plus a penalty for the probability that the policy gives to untried moves.

    A move's log-weight is its log-prior plus its scaled value. This loss is therefore linear in the
    search's values, and the values' errors average out. Cross-entropy would turn those errors into
    a flatter policy at every update. Without the entropy bonus, the policy would instead get
    sharper at every update, until the search had only one move to try.
    """
    tried = log_probs.where(weights > 0, MASKED)
    among = tried.log_softmax(1)
    log_ratios = (1 + ent_coef) * among - weights.clamp(min=1e-30).log()
    return (among.softmax(1) * log_ratios).sum(1) - tried.logsumexp(1)


class ExpertIteration(Algorithm):
    settings: SearchSettings
    seeds_global_generators = False

    def __init__(self, run: Run, settings: SearchSettings) -> None:
        super().__init__(run, settings)
        self.challenger: Any = run.new_policy(settings.learning_rate)
        self.champion = run.job.spec.policy(weights_of(self.challenger)).to(run.device)
        self.network, self.optimizer = PolicyNetwork(self.champion), self.challenger.optimizer
        self._buffer: list[Games] = []

    def update(self) -> dict[str, float]:
        run, settings = self.run, self.settings
        keys = {purpose: run.key(purpose) for purpose in ("games", "dropout", "fit", "gate")}
        learning_rate = settings.learning_rate * (1 - run.progress if run.config.anneal else 1)
        with run.rollout():
            games = self._play(keys["games"])
            run.note_episodes(
                games.values[games.lengths.cumsum() - games.lengths, 0], games.lengths
            )
            run.count_steps(len(games.actions))
        self._buffer = [Games.joined([*self._buffer, games]).last(settings.buffer)]
        update_learning_rate(self.optimizer, learning_rate)
        # With more threads, the rounding of sums would depend on the machine.
        with torch_threads(1, int(keys["dropout"])):
            losses = self._fit(round(settings.reuse * len(games.actions)), keys["fit"])
            is_promoted = not settings.gate_games or self._passes_the_gate(keys["gate"])
        if is_promoted:
            load_weights(self.champion, weights_of(self.challenger))
        return losses | {"learning_rate": learning_rate}

    def _passes_the_gate(self, key: np.uint64) -> bool:
        lead = self._challengers_lead(key)
        self.run.figures |= {"search/challengers_lead": lead, "search/promoted": int(lead > 0)}
        return lead > 0

    def _play(self, key: np.uint64) -> Games:
        run, settings = self.run, self.settings
        expert = ExpertAgent("expert", self._agent(self.champion), simulations=settings.simulations)
        keys = list(derive_keys(key, np.arange(settings.games)))
        chunks = [keys[at : at + _GAMES_TOGETHER] for at in range(0, len(keys), _GAMES_TOGETHER)]
        play = functools.partial(
            play_games, expert, run.config.training_rulesets, settings.td_lambda, settings.epsilon
        )
        if run.executor:
            return Games.joined(run.executor.map(play, chunks))
        if not run.job.spec.is_compiled:
            with torch_threads(1):
                return Games.joined(list(map(play, chunks)))
        with ThreadPoolExecutor(run.job.threads) as threads:
            return Games.joined(list(threads.map(play, chunks)))

    def _fit(self, moves: int, key: np.uint64) -> dict[str, float]:
        settings, games, rng = self.settings, self._buffer[0], np.random.default_rng(int(key))
        positions, losses = games.positions(self.run.config.training_rulesets), []
        for _ in range(max(moves // settings.batch_size, 1)):
            batch = rng.integers(len(positions), size=settings.batch_size)
            policy_loss, value_loss = self._losses(games, positions, batch)
            self.optimizer.zero_grad()
            (policy_loss + settings.vf_coef * value_loss).backward()
            torch.nn.utils.clip_grad_norm_(self.challenger.parameters(), _MAX_GRAD_NORM)
            self.optimizer.step()
            losses.append((policy_loss.item(), value_loss.item()))
        return dict(zip(("policy_loss", "value_loss"), np.mean(losses, axis=0), strict=True))

    def _losses(
        self, games: Games, positions: States, batch: np.ndarray
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the policy loss, and the mean squared error of the seats' predicted values."""
        log_probabilities, heads = policy_and_value(self.challenger, *positions.observe(batch))
        tensor = functools.partial(torch.as_tensor, device=heads.device)
        top_log_probs = log_probabilities.gather(1, tensor(games.top_k_actions[batch]).long())
        weights = tensor(games.weights[batch])
        policy_loss = reverse_kl(top_log_probs, weights, self.settings.ent_coef).mean()
        seats = tensor(positions.records["num_players"][batch].astype(np.float32))[:, None]
        errors = value_errors(heads, tensor(games.values[batch]), seats)
        return policy_loss, (errors / seats.clamp(max=heads.shape[1])).sum(1).mean()

    def _challengers_lead(self, key: np.uint64) -> float:
        """Return the challenger's mean lead over the champion on new deals, without search."""
        challenger, champion = self._agent(self.challenger), self._agent(self.champion)
        rulesets = self.run.config.rulesets
        games = -(-self.settings.gate_games // len(rulesets))
        play = functools.partial(evaluate, games=games, seed=int(key), quiet=True)
        if rulesets[0].game.is_solo:
            return play(challenger, rulesets[0]).mean - play(champion, rulesets[0]).mean
        return float(
            np.mean([play(challenger, ruleset, against=champion).mean for ruleset in rulesets])
        )

    def _agent(self, policy: torch.nn.Module) -> BatchedAgent:
        return self.run.job.spec.agent("network", weights_of(policy))

    def state_dict(self) -> dict[str, Any]:
        """Return the state without the champion, which the trainer saves itself as `network`."""
        games = dict(zip(_BUFFER_KEYS, self._buffer[0], strict=True)) if self._buffer else {}
        buffer = prefixed("buffer/", games)
        challenger = prefixed("challenger/", weights_of(self.challenger))
        return as_state(optimizer_arrays(self.optimizer) | challenger | buffer)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        arrays = as_arrays(state)
        restore_optimizer(self.optimizer, arrays)
        load_weights(self.challenger, under("challenger/", arrays))
        buffer = under("buffer/", arrays)
        self._buffer = [Games(*(buffer[key] for key in _BUFFER_KEYS))] if buffer else []
