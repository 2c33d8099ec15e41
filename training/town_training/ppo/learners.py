"""PPO in self-play, one update at a time: in compiled code, or in Stable-Baselines3's own loop."""

import time

import numpy as np
from sb3_contrib import MaskablePPO
from stable_baselines3.common.utils import FloatSchedule

from town_envs.core.chance import seed_key
from town_envs.network.checkpoints import Checkpoint
from town_envs.network.layers import Arrays
from town_envs.network.policy_settings import MOVES
from town_training.job import Job
from town_training.learner import Learner
from town_training.policies.kinds import torch_threads
from town_training.policies.models import build_for, usable
from town_training.policies.state_dicts import prefixed, under
from town_training.ppo.collector import can_collect
from town_training.ppo.compiled import CompiledPPO
from town_training.ppo.league import League, MixedTables
from town_training.vec_env import TownVecEnv, make_vec_env


def is_compiled(job: Job) -> bool:
    config, spec = job.config, job.spec
    opponents = list(League(config, spec, job.players).named.values())
    return (
        spec.policy_settings.kind == MOVES
        and spec.is_compiled
        and usable(config.device).type == "cpu"
        and can_collect(spec.ruleset, spec.policy_settings.features or 0, opponents)
    )


class _PpoLearner(Learner):
    league: League

    def _learn(self, left: float) -> None:
        config, model, started = self.config, self.model, time.perf_counter()
        model.lr_schedule = FloatSchedule(config.ppo.learning_rate * left)
        model.ent_coef = config.ppo.ent_coef * left
        model._n_updates = model._n_updates or self.updates * config.ppo.n_epochs
        if not self.league.snapshots:
            self._freeze()
        self.league.offer_a_snapshot(self.key("snapshot"))
        playing, opponents = self._play_and_train()
        if self.passed(config.self_play.snapshot_every):
            self._freeze()
        seconds = time.perf_counter() - started
        model.logger.record("time/games_share", (playing - opponents) / seconds)
        model.logger.record("time/opponents_share", opponents / seconds)

    def _play_and_train(self) -> tuple[float, float]:
        """Returns the seconds spent on the games, and the opponents' part of them."""
        raise NotImplementedError

    def _freeze(self) -> None:
        if self.league.weights:
            self.league.freeze(self.weights())

    def _to_resume(self) -> Arrays:
        return super()._to_resume() | self.league.saved()

    def _restore(self, arrays: Arrays) -> None:
        super()._restore(arrays)
        self.league.restore(arrays)


class CompiledLearner(_PpoLearner):
    model: CompiledPPO

    def __init__(self, job: Job, resumed: Checkpoint | None = None) -> None:
        config, ruleset = job.config, job.spec.ruleset
        self.league = League(config, job.spec, job.players)
        env = make_vec_env(ruleset.game.id, config.num_envs, **ruleset.option_values())
        model = build_for(config, CompiledPPO, env, job.spec)
        super().__init__(job, model, resumed)
        model.prepare(config.deals, job.threads)

    def _play_and_train(self) -> tuple[float, float]:
        model = self.model
        model.opponents, model.key = self.league.on_offer(), self.key("games")
        model.collect_rollouts(model.env, self.callback, None, model.n_steps)
        model.train()
        self.league.forget_before(len(self.league.snapshots))
        return model.seconds_collecting, model.seconds_collecting * model.share_of_opponents()


class StockLearner(_PpoLearner):
    """For any policy, device and opponents. It learns from one seat of each game."""

    def __init__(self, job: Job, resumed: Checkpoint | None = None) -> None:
        config = job.config
        self.league = League(config, job.spec, job.players)
        self._tables = MixedTables(config, self.league)
        steps = resumed.description.steps if resumed else 0
        self.env = TownVecEnv(self._tables, "raise", int(seed_key(config.seed, f"deals {steps}")))
        model = build_for(config, MaskablePPO, self.env, job.spec)
        model._last_obs = np.zeros(0)  # No game can be dealt until its opponents are known.
        self._games: Arrays | None = {}
        super().__init__(job, model, resumed)

    def _play_and_train(self) -> tuple[float, float]:
        model, tables = self.model, self._tables
        threads = self.config.threads or 1
        with torch_threads(threads, int(self.key("sampling"))):
            if self.league.weights:
                tables.present.agent = self.job.spec.agent("self", self.weights(), sample=True)
            if self._games is not None:
                self._sit_down(self._games)
            self.env.seconds_stepping = tables.seconds_answering = 0.0
            model.collect_rollouts(self.env, self.callback, model.rollout_buffer, model.n_steps)
            model.train()
        tables.past.held -= self.league.forget_before(tables.past.held.min())
        return self.env.seconds_stepping, tables.seconds_answering

    def _sit_down(self, games: Arrays) -> None:
        """Carry on the saved games, unless there are none or another release laid them out."""
        model, self._games = self.model, None
        model._last_obs, model._last_episode_starts = (
            self.env.reset(),
            np.ones(model.n_envs, np.bool_),
        )
        if "layout" in games and games["layout"].tobytes() == self._layout().tobytes():
            parts = under("env/", games)
            model._last_obs = self.env.restore([parts[str(n)] for n in range(len(parts))])
            model._last_episode_starts, self._tables.past.held = (
                games["starts"],
                games["held"].copy(),
            )

    def _layout(self) -> np.ndarray:
        kinds = [(part.dtype, part.ndim) for part in self.env.saved()]
        return np.frombuffer(repr((self.env.states.records.dtype, kinds)).encode(), np.uint8)

    def _to_resume(self) -> Arrays:
        games = self._games
        if games is None:
            games = {f"env/{number}": part for number, part in enumerate(self.env.saved())}
            games |= {"layout": self._layout(), "held": self._tables.past.held}
            games["starts"] = np.array(self.model._last_episode_starts)
        return super()._to_resume() | prefixed("games/", games)

    def _restore(self, arrays: Arrays) -> None:
        super()._restore(arrays)
        self._games = under("games/", arrays)
