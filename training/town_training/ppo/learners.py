"""PPO in self-play, one update at a time: in compiled code if it can be, or else in torch."""

import contextlib
import time

from stable_baselines3.common.utils import FloatSchedule

from town_envs.network.checkpoints import Checkpoint
from town_envs.network.layers import Arrays
from town_envs.network.policy_settings import MOVES
from town_training.configs.settings import PAST
from town_training.job import Job
from town_training.learner import Learner
from town_training.policies.kinds import torch_threads
from town_training.policies.models import build_for, usable
from town_training.ppo.batched import BatchedPPO
from town_training.ppo.collector import can_collect
from town_training.ppo.compiled import CompiledPPO
from town_training.ppo.league import League
from town_training.ppo.self_play import SelfPlayPPO
from town_training.vec_env import make_vec_env


def is_compiled(job: Job) -> bool:
    config, spec = job.config, job.spec
    opponents = list(League(config, spec, job.players).named.values())
    return (
        spec.policy_settings.kind == MOVES
        and spec.is_compiled
        and usable(config.device).type == "cpu"
        and can_collect(spec.ruleset, spec.policy_settings.features or 0, opponents)
    )


class PpoLearner(Learner):
    model: SelfPlayPPO

    def __init__(self, job: Job, resumed: Checkpoint | None = None) -> None:
        config, ruleset = job.config, job.spec.ruleset
        self.league = League(config, job.spec, job.players)
        env = make_vec_env(ruleset.game.id, config.num_envs, **ruleset.option_values())
        model = build_for(config, CompiledPPO if is_compiled(job) else BatchedPPO, env, job.spec)
        if isinstance(model, BatchedPPO):
            model.uses_symmetries = config.policy.symmetries
        super().__init__(job, model, resumed)
        model.prepare(config.deals, job.threads)

    def _learn(self, left: float) -> None:
        config, model, started = self.config, self.model, time.perf_counter()
        model.lr_schedule = FloatSchedule(config.ppo.learning_rate * left)
        model.ent_coef = config.ppo.ent_coef * left
        model._n_updates = model._n_updates or self.updates * config.ppo.n_epochs
        if not self.league.snapshots:
            self._freeze()
        model.opponents, model.key = self.league.on_offer(self.key("snapshot")), self.key("games")
        in_torch = torch_threads(config.threads or 1, int(self.key("sampling")))
        with in_torch if isinstance(model, BatchedPPO) else contextlib.nullcontext():
            model.collect_rollouts(model.env, self.callback, None, model.n_steps)
            model.train()
        if self.passed(config.self_play.snapshot_every):
            self._freeze()
        seconds = time.perf_counter() - started
        model.logger.record("time/games_share", model.seconds_on_games / seconds)
        model.logger.record("time/opponents_share", model.seconds_on_opponents / seconds)

    def _freeze(self) -> None:
        if PAST in self.league.weights:
            self.league.freeze(self.weights())

    def _to_resume(self) -> Arrays:
        return super()._to_resume() | self.league.saved() | self.model.to_resume()

    def _restore(self, arrays: Arrays) -> None:
        super()._restore(arrays)
        self.league.restore(arrays)
        self.model.resume(arrays)
