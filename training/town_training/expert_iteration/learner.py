"""Expert iteration, from top to bottom: play with search, fit, and keep what wins.

The *champion* is the network that searches, and the one that checkpoints hold. The *challenger* is
the model that is fitted, and it becomes the champion whenever it beats it.
"""

import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from sb3_contrib import MaskablePPO

from town_envs.agents import BatchedAgent
from town_envs.agents.search.agents import ExpertAgent
from town_envs.arena.evaluation.evaluate import evaluate
from town_envs.core.chance import derive_keys
from town_envs.core.states import States
from town_envs.network.checkpoints import Checkpoint
from town_envs.network.layers import Arrays
from town_envs.parallel.executor import Executor
from town_training.expert_iteration.games import Games, play_games
from town_training.job import Job
from town_training.learner import Learner
from town_training.policies.assessing import MASKED, opinion
from town_training.policies.kinds import torch_threads
from town_training.policies.models import build_for
from town_training.policies.state_dicts import as_arrays, as_state, prefixed, under
from town_training.vec_env import make_vec_env

_MOST_GRADIENT_NORM = 1.0
_GAMES_TOGETHER = 32  # They share each call from Python, which costs as much as a small search.


def reverse_kl(log_probs: torch.Tensor, weights: torch.Tensor, ent_coef: float) -> torch.Tensor:
    """KL(policy ‖ weights) among the moves that were tried, plus the cost of leaving those.

    A move's log-weight is its log-prior plus its scaled value, so this is linear in the values and
    their errors average out. Cross-entropy turns the errors into a flatter policy at every update.
    Without the entropy bonus the values pile up instead, until the search has one move to try.
    """
    tried = log_probs.where(weights > 0, MASKED)
    among = tried.log_softmax(1)
    log_ratios = (1 + ent_coef) * among - weights.clamp(min=1e-30).log()
    return (among.softmax(1) * log_ratios).sum(1) - tried.logsumexp(1)


class SearchLearner(Learner):
    def __init__(
        self, job: Job, resumed: Checkpoint | None = None, executor: Executor | None = None
    ) -> None:
        config, ruleset = job.config, job.spec.ruleset
        self._executor, self._buffer = executor, list[Games]()
        env = make_vec_env(ruleset.game.id, config.num_envs, **ruleset.option_values())
        model = build_for(config, MaskablePPO, env, job.spec)
        model._last_obs = np.zeros(0)  # The environment is never stepped, so it needs no reset.
        self._champion: Arrays = {}
        super().__init__(job, model, resumed)
        self._champion = self._champion or super().weights()

    def weights(self) -> Arrays:
        return self._champion

    def _learn(self, left: float) -> None:
        self.callback.on_rollout_start()
        games = self._play()
        self.model.num_timesteps += len(games.actions)
        self.callback.on_step()
        self.callback.on_rollout_end()
        self._buffer = [Games.joined([*self._buffer, games]).last(self.config.search.buffer)]
        # More threads would make the sums depend on the machine.
        with torch_threads(1, int(self.key("dropout"))):
            self._fit(self._buffer[0], round(self.config.search.reuse * len(games.actions)), left)
            is_promoted = not self.config.search.gate_games or self._passes_the_gate()
        if is_promoted:
            self._champion = super().weights()
        firsts = games.lengths.cumsum() - games.lengths
        episodes = zip(games.values[firsts, 0].tolist(), games.lengths.tolist(), strict=True)
        self.model.ep_info_buffer.extend({"r": paid, "l": moves} for paid, moves in episodes)  # type: ignore[union-attr]

    def _passes_the_gate(self) -> bool:
        lead = self._challengers_lead()
        self.model.logger.record("search/challengers_lead", lead)
        self.model.logger.record("search/promoted", int(lead > 0))
        return lead > 0

    def _play(self) -> Games:
        config, settings = self.config, self.config.search
        expert = ExpertAgent(
            "expert", self._agent(self._champion), simulations=settings.simulations
        )
        keys = list(derive_keys(self.key("games"), np.arange(settings.games)))
        chunks = [keys[at : at + _GAMES_TOGETHER] for at in range(0, len(keys), _GAMES_TOGETHER)]
        play = functools.partial(
            play_games, expert, config.deals, settings.td_lambda, settings.epsilon
        )
        if self._executor:
            return Games.joined(self._executor.map(play, chunks))
        if not self.job.spec.is_compiled:
            with torch_threads(1):
                return Games.joined(list(map(play, chunks)))
        with ThreadPoolExecutor(self.job.threads) as threads:
            return Games.joined(list(threads.map(play, chunks)))

    def _fit(self, games: Games, moves: int, left: float) -> None:
        settings, policy = self.config.search, self.model.policy
        positions, chance = (
            games.positions(self.config.deals),
            np.random.default_rng(int(self.key("fit"))),
        )
        for group in policy.optimizer.param_groups:
            group["lr"] = settings.learning_rate * left
        losses = []
        for _ in range(max(moves // settings.batch_size, 1)):
            batch = chance.integers(len(positions), size=settings.batch_size)
            policy_loss, value_loss = self._losses(games, positions, batch)
            policy.optimizer.zero_grad()
            (policy_loss + settings.vf_coef * value_loss).backward()
            torch.nn.utils.clip_grad_norm_(policy.parameters(), _MOST_GRADIENT_NORM)
            policy.optimizer.step()
            losses.append((policy_loss.item(), value_loss.item()))
        for name, mean in zip(("policy_loss", "value_loss"), np.mean(losses, axis=0), strict=True):
            self.model.logger.record(f"train/{name}", mean)
        self.model.logger.record("train/learning_rate", settings.learning_rate * left)

    def _losses(
        self, games: Games, positions: States, batch: np.ndarray
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The divergence from the search's weights, and the squared error of each seat's value."""
        log_probabilities, heads = opinion(self.model.policy, *positions.observe(batch))
        tensor = functools.partial(torch.as_tensor, device=heads.device)
        weighed = log_probabilities.gather(1, tensor(games.favourites[batch]).long())
        weights = tensor(games.weights[batch])
        policy_loss = reverse_kl(weighed, weights, self.config.search.ent_coef).mean()
        seats = tensor(positions.records["num_players"][batch].astype(np.float32))[:, None]
        places = torch.arange(heads.shape[1], device=heads.device)
        # A rival's head adds to an equal share of what the mover loses.
        values = heads - (places > 0) * heads[:, :1].detach() / (seats - 1).clamp(min=1)
        errors = (values - tensor(games.values[batch, : len(places)])) * (places < seats)
        return policy_loss, (errors.square() / seats.clamp(max=len(places))).sum(1).mean()

    def _challengers_lead(self) -> float:
        """On fresh deals, each network playing its likeliest moves."""
        challenger, champion = self._agent(super().weights()), self._agent(self._champion)
        tables, seed = self.config.tables, int(self.key("gate"))
        games = -(-self.config.search.gate_games // len(tables))
        play = functools.partial(evaluate, games=games, seed=seed, quiet=True)
        if tables[0].game.is_solo:
            return play(challenger, tables[0]).mean - play(champion, tables[0]).mean
        return float(np.mean([play(challenger, table, against=champion).mean for table in tables]))

    def _agent(self, weights: Arrays) -> BatchedAgent:
        return self.job.spec.agent("network", weights)

    def _to_resume(self) -> Arrays:
        buffer = self._buffer[0]._asdict() if self._buffer else {}
        challenger = prefixed("challenger/", super().weights())
        return super()._to_resume() | challenger | prefixed("buffer/", buffer)

    def _restore(self, arrays: Arrays) -> None:
        super()._restore(arrays)
        self._champion = as_arrays(self.model.policy.state_dict())
        self.model.policy.load_state_dict(as_state(under("challenger/", arrays)))
        self._buffer = [Games(**buffer)] if (buffer := under("buffer/", arrays)) else []
