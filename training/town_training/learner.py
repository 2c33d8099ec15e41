"""Running one algorithm: its updates, its evaluations and its checkpoints."""

import contextlib
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from town_envs.arena.evaluation.evaluate import evaluate
from town_envs.checks import InputError, shown
from town_envs.core.rng import seed_key
from town_envs.network.checkpoints import RESUME, WEIGHTS, Checkpoint, Description, write_checkpoint
from town_envs.network.layers import Arrays
from town_envs.parallel.executor import Executor
from town_training.algorithm import Algorithm
from town_training.configs.settings import PAST
from town_training.job import Job
from town_training.logs import SCORE, STEPS, Row, as_figure
from town_training.policies.checking import check_reloads, has_finite_weights
from town_training.policies.devices import torch_threads
from town_training.policies.kinds import load_stored_weights, optimizer_name
from town_training.policies.networks import PolicyNetwork, policy_of
from town_training.policies.state_dicts import as_arrays, as_state, prefixed, under, weights_of
from town_training.run import Run

_MOVES_PER_GAME = "moves_a_game"
_START = "start_from/"


class Learner:
    def __init__(
        self, job: Job, resumed: Checkpoint | None = None, executor: Executor | None = None
    ) -> None:
        self.job, self.config, self.run = job, job.config, Run(job, executor)
        before = resumed.description if resumed else None
        self._clock_zero = time.perf_counter() - (before.seconds if before else 0)
        self._cpu_zero = time.process_time() - (before.cpu_seconds if before else 0)
        arrays = resumed.arrays(RESUME) if resumed else {}
        # The starting weights are saved with the run, because the `start_from` checkpoint may have
        # changed or been deleted when the run is resumed.
        self._start = self.run.start_weights = under(_START, arrays) or job.start or {}
        # Orthogonal initialisation would round differently with more threads.
        with torch_threads(1, int(seed_key(job.config.seed, "weights"))):
            self.algorithm: Algorithm = job.algorithm(self.run, job.algorithm_settings)
            self.run.start_weights, self.run.league.samples = None, self.algorithm.samples
            if resumed:
                self._resume(resumed, arrays)
            elif not isinstance(self.network, PolicyNetwork):
                check_reloads(self.policy(), job.spec)
        self._steps_before = self.run.steps

    @property
    def steps(self) -> int:
        return self.run.steps

    @property
    def network(self) -> torch.nn.Module:
        network = getattr(self.algorithm, "network", None)
        if not isinstance(network, torch.nn.Module):
            name = type(self.algorithm).__name__
            raise InputError(f"{name}.__init__ must set self.network, from run.new_network()")
        return network

    def policy(self) -> Any:
        """Return the algorithm's network as a Stable-Baselines3 policy with the same weights."""
        return policy_of(self.network, self.job.spec)

    def weights(self) -> Arrays:
        """Return the network's weights as the arrays that a checkpoint holds."""
        return weights_of(self.policy())

    def passed(self, every: int | None) -> bool:
        """Return whether the last update reached or passed a multiple of `every` steps."""
        return every is not None and self.steps // every > self._steps_before // every

    def update(self) -> Row:
        """Run one update of the algorithm, and return the row to log."""
        run, config, started = self.run, self.config, time.perf_counter()
        self._steps_before, run.figures, has_past = run.steps, {}, PAST in config.opponents
        if has_past and not run.league.snapshots:
            run.league.freeze(self.weights())
        seeded = torch_threads(config.threads or 1, int(run.key("sampling")))
        with seeded if self.algorithm.seeds_global_generators else contextlib.nullcontext():
            figures = self._checked(self.algorithm.update())
        run.updates += 1
        if run.updates == 1:  # Report a state that cannot be saved now, before much work is done.
            self._resume_state()
        if has_past and self.passed(config.self_play.snapshot_every):
            run.league.freeze(self.weights())
        if run.episodes:
            figures["rollout/ep_rew_mean"] = float(np.mean([each["r"] for each in run.episodes]))
            figures["rollout/ep_len_mean"] = float(np.mean([each["l"] for each in run.episodes]))
        return {
            **figures,
            **run.figures,
            STEPS: self.steps,
            "time/iterations": run.updates,
            "time/fps": round((self.steps - self._steps_before) / (time.perf_counter() - started)),
            "time/time_elapsed": time.perf_counter() - self._clock_zero,
            "time/cpu_seconds": time.process_time() - self._cpu_zero,
        }

    def _checked(self, figures: object) -> Row:
        """Check the result of an update, and return its numbers under their column names."""
        name = f"{type(self.algorithm).__name__}.update"
        if self.steps == self._steps_before:
            raise InputError(f"{name} took no steps: it must call run.collect or run.add_steps")
        if not has_finite_weights(self.network, self.job.spec):
            raise InputError("the weights are no longer finite: lower the learning rate")
        named = {} if figures is None else figures
        row = {key: as_figure(named[key]) for key in named} if isinstance(named, Mapping) else None
        if row is None or None in row.values():
            raise InputError(f"{name} must return a dict of single numbers, not {shown(figures)}")
        return {f"train/{key}": figure for key, figure in row.items() if figure is not None}

    def evaluate(self) -> Row:
        """Evaluate the network on deals that training never uses, and return the columns to log."""
        job, settings, row = self.job, self.config.evaluation, {}
        agent = job.spec.agent("learner", self.weights(), sample=settings.sample)
        seed = int(seed_key(self.config.seed, "periodic evaluation"))
        for name in [""] if job.spec.ruleset.game.is_solo else settings.against:
            against, means = job.agents.get(name), []
            for each in self.config.rulesets:
                with torch_threads(self.config.threads or 1):
                    result = evaluate(
                        agent, each, against=against, games=settings.games, seed=seed, quiet=True
                    )
                means.append(result.mean)
                if against:
                    row[f"eval/{job.labels.get(name, name)}_{each.num_players}_players"] = (
                        result.mean
                    )
            row[SCORE] = float(np.mean(means))
        return row

    def save(self, folder: Path, score: float | None) -> None:
        config, ruleset, weights = self.config, self.config.rulesets[0], self.weights()
        self.job.spec.agent("learner", weights)  # This raises if the weights cannot be loaded.
        description = Description(
            environment=ruleset.game.id,
            options=ruleset.option_values(),
            policy=config.policy,
            observation_size=self.job.spec.trained_on.observation_size,
            player_counts=[each.num_players for each in config.rulesets],
            optimizer=optimizer_name(getattr(self.algorithm, "optimizer", None)),
            players=self.job.settings,
            trained_with=list(dict.fromkeys([*self.run.trained_with, *self._started_from()])),
            algorithm=config.algorithm,
            algorithm_settings=self.job.section_values,
            steps=self.steps,
            seed=config.seed,
            updates=self.run.updates,
            seconds=round(time.perf_counter() - self._clock_zero, 1),
            cpu_seconds=round(time.process_time() - self._cpu_zero, 1),
            score=score,
        )
        write_checkpoint(folder, description, {WEIGHTS: weights, RESUME: self._resume_state()})

    def _started_from(self) -> list[str]:
        return [self.config.start_from] if self.config.start_from else []

    def _resume_state(self) -> Arrays:
        state = self.algorithm.state_dict()
        if not isinstance(state, Mapping) or not all(isinstance(key, str) for key in state):
            name = type(self.algorithm).__name__
            raise InputError(
                f"{name}.state_dict must return a dict with string keys, not {shown(state)}"
            )
        moves_per_game = {_MOVES_PER_GAME: np.array([self.run.self_play.moves_per_game])}
        return as_arrays(state) | self._other_networks() | moves_per_game

    def _other_networks(self) -> Arrays:
        return self.run.league.saved() | prefixed(_START, self._start)

    def _resume(self, checkpoint: Checkpoint, arrays: Arrays) -> None:
        run, description = self.run, checkpoint.description
        run.steps, run.updates = description.steps, description.updates
        run.trained_with = dict.fromkeys(description.trained_with or [])
        if _MOVES_PER_GAME in arrays:
            run.self_play.moves_per_game = float(arrays.pop(_MOVES_PER_GAME)[0])
        load_stored_weights(self.policy(), checkpoint.weights(), checkpoint)
        run.league.restore(arrays)
        for name in self._other_networks():
            arrays.pop(name, None)
        self.algorithm.load_state_dict(as_state(arrays))
