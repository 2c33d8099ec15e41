"""What both algorithms share: a model, its clocks, its evaluation and its checkpoints."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback, EventCallback
from stable_baselines3.common.logger import KVWriter, Logger

from town_envs.agents import BatchedAgent, make_agent
from town_envs.agents.registry import checkpoint_named
from town_envs.arena.evaluation import evaluate
from town_envs.core.chance import seed_key
from town_envs.network.checkpoints import (
    RESUME,
    WEIGHTS,
    Checkpoint,
    Description,
    TrainedOn,
    write_checkpoint,
)
from town_envs.network.layers import Arrays
from town_envs.network.trained import check_can_play
from town_training.configs.settings import PAST, SELF, Config, PolicySettings
from town_training.learning.arrays import as_arrays, as_state, optimizer_arrays, restore_optimizer
from town_training.learning.cores import cores
from town_training.learning.policies import Policy, Recipe, load_policy, optimizer_name
from town_training.runs.logs import STEPS, Row

SCORE = "eval/mean_reward"


class Job(NamedTuple):
    """A run's config with all that it names, so that it can travel to another machine."""

    config: Config
    recipe: Recipe
    start: Arrays | None
    players: dict[str, BatchedAgent]
    settings: dict[str, dict[str, Any]]  # of those players and of `start_from`, by name
    labels: Mapping[str, str]  # what the log calls the players that it is evaluated against
    cores: int = 0  # its share, where runs share a machine

    @classmethod
    def of(
        cls,
        config: Config,
        own_class: type[Policy] | None = None,
        resumed: Checkpoint | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> "Job":
        """Raises for whatever is missing or does not fit."""
        start, ruleset, origin = None, config.tables[0], resumed
        settings = dict(resumed.description.players) if resumed else {}
        if config.start_from is not None:
            origin = resumed or checkpoint_named(config.start_from, ruleset.game)
            config = _with_policy_of(origin, config, own_class)
            trained_on = origin.trained_on._replace(player_counts=())
            check_can_play(str(config.start_from), config.policy.kind, trained_on, ruleset)
            start = as_arrays(load_policy(origin, own_class).state_dict())
            if not resumed:
                settings["start_from"] = {"weights_sha256": origin.checksum()}
        config = config.tuned()
        trained_on = origin.trained_on if origin else TrainedOn.all_of(ruleset)
        recipe = Recipe(config.design, trained_on, own_class, config.optimizer).under(ruleset)
        recipe.arguments()
        opponents = config.self_play.opponents if config.algorithm == "ppo" else {}
        names = [name for name, weight in opponents.items() if weight] + config.evaluation.against
        players = {} if ruleset.game.is_solo else dict.fromkeys(names)
        agents = {name: make_agent(name) for name in players if name not in (SELF, PAST)}
        for name, agent in agents.items():
            for table in config.tables:
                agent.check(table)
            settings[name] = agent.settings(ruleset)
        return cls(config, recipe, start, agents, settings, labels or {})

    @property
    def threads(self) -> int:
        return self.config.threads or self.cores or cores()


def _with_policy_of(origin: Checkpoint, config: Config, own_class: type[Policy] | None) -> Config:
    design = origin.description.policy
    if design is None or own_class:
        return config
    policy = PolicySettings.model_construct(**design.model_dump())
    given = {key: value for key, value in config.policy.used().items() if value is not None}
    if "policy" in config.model_fields_set and not given.items() <= policy.used().items():
        raise ValueError(
            f"start_from has the policy {policy.used()}: leave policy out, or make it match"
        )
    return config.model_copy(update={"policy": policy})


class _Patient(EventCallback):
    """Lets an update finish after a callback has asked to stop, so that it can be saved."""

    has_stopped = False

    def _on_step(self) -> bool:
        self.has_stopped = self.has_stopped or not self._on_event()
        return True

    def _on_rollout_start(self) -> None:
        self.callback.on_rollout_start()  # type: ignore[union-attr]

    def _on_rollout_end(self) -> None:
        self.callback.on_rollout_end()  # type: ignore[union-attr]

    def _on_training_end(self) -> None:
        self.callback.on_training_end()  # type: ignore[union-attr]


class _Dumps(KVWriter):
    """Keeps the numbers of each `logger.dump()`, as a row of the log."""

    def __init__(self) -> None:
        self.rows: list[Row] = []

    def write(self, key_values: dict[str, Any], key_excluded: Any, step: int = 0) -> None:
        self.rows.append({STEPS: step})
        for name, value in key_values.items():
            is_number = isinstance(value, int | float | np.number | np.ndarray | torch.Tensor)
            if is_number and np.shape(value) == () and name != STEPS:
                self.rows[-1][name] = float(value)


class Learner:
    """A subclass gives `_learn`, and adds what else it needs to `_to_resume` and `_restore`."""

    def __init__(self, job: Job, model: MaskablePPO, resumed: Checkpoint | None) -> None:
        self.job, self.config, self.model = job, job.config, model
        before = resumed.description if resumed else None
        self._dumps = _Dumps()
        model.set_logger(Logger(None, [self._dumps]))
        model.num_timesteps = self._steps_before = before.steps if before else 0
        self.updates = before.updates if before else 0
        self._clock_zero = time.perf_counter() - (before.seconds if before else 0)
        self._cpu_zero = time.process_time() - (before.cpu_seconds if before else 0)
        if resumed:
            model.policy.load_state_dict(load_policy(resumed, job.recipe.own_class).state_dict())
            self._restore(resumed.arrays(RESUME))
        elif job.start:
            model.policy.load_state_dict(as_state(job.start))

    @property
    def steps(self) -> int:
        return self.model.num_timesteps

    def begin(self, callback: BaseCallback | None = None) -> None:
        left = max(self.config.total_timesteps - self.steps, 0)
        _, checked = self.model._setup_learn(left, callback, reset_num_timesteps=False)
        self.callback = _Patient(checked)
        checked.parent = None  # Some callbacks take a parent for an EvalCallback.
        self.callback.init_callback(self.model)
        self.callback.on_training_start({"self": self.model, "total_timesteps": left}, {})

    def passed(self, every: int | None) -> bool:
        """Whether the last update went past a multiple of `every` steps."""
        return every is not None and self.steps // every > self._steps_before // every

    def key(self, purpose: str) -> np.uint64:
        """Each update has chance of its own, so a resumed run needs no generator's state."""
        return seed_key(self.config.seed, f"{purpose} from step {self._steps_before}")

    def update(self, done: float | None = None) -> Row:
        """Play, learn, and return what to log.

        `done` is the share of the run that is over, where steps are not the measure of that.
        """
        config, model, started = self.config, self.model, time.perf_counter()
        done = self.steps / config.total_timesteps if done is None else done
        model._current_progress_remaining, self._steps_before = 1 - done, self.steps
        self._learn(1 - done if config.anneal else 1)
        masks_too = not self.job.recipe.is_compiled  # A user's own weights may hold -inf.
        if not all(
            (~weights.isnan() if masks_too else weights.isfinite()).all()
            for weights in model.policy.parameters()
        ):
            fault = f"the weights are no longer finite: lower {config.algorithm}.learning_rate"
            raise ValueError(fault)
        self.updates += 1
        model.logger.dump(self.steps)
        row = self._dumps.rows.pop()
        if episodes := model.ep_info_buffer:
            row["rollout/ep_rew_mean"] = np.mean([episode["r"] for episode in episodes])
            row["rollout/ep_len_mean"] = np.mean([episode["l"] for episode in episodes])
        return row | {
            STEPS: self.steps,
            "time/iterations": self.updates,
            "time/fps": round((self.steps - self._steps_before) / (time.perf_counter() - started)),
            "time/time_elapsed": time.perf_counter() - self._clock_zero,
            "time/cpu_seconds": time.process_time() - self._cpu_zero,
        }

    def dumped(self) -> list[Row]:
        """The rows that callbacks have dumped since the last call."""
        rows, self._dumps.rows = self._dumps.rows, []
        for row in rows:
            if not self._steps_before <= row[STEPS] <= self.steps:  # `dump()` gives 0.
                row[STEPS] = self.steps
            if self.config.evaluation.games and SCORE in row:  # That column is the run's own.
                row[f"callback/{SCORE}"] = row.pop(SCORE)
        return [row for row in rows if len(row) > 1]

    def weights(self) -> Arrays:
        """Those that a checkpoint would hold."""
        return as_arrays(self.model.policy.state_dict())

    def evaluate(self) -> Row:
        """The most likely moves' mean return, on deals that training avoids."""
        job, settings, row = self.job, self.config.evaluation, {}
        agent = job.recipe.agent("learner", self.weights())
        seed = int(seed_key(self.config.seed, "periodic evaluation"))
        for name in [""] if job.recipe.ruleset.game.is_solo else settings.against:
            against, means = job.players.get(name), []
            for table in self.config.tables:
                result = evaluate(
                    agent, table, against=against, games=settings.games, seed=seed, quiet=True
                )
                means.append(result.mean)
                if against:
                    row[f"eval/{job.labels.get(name, name)}_{table.num_players}_players"] = (
                        result.mean
                    )
            row[SCORE] = float(np.mean(means))
        return row

    def save(self, folder: Path, score: float | None) -> None:
        config, ruleset = self.config, self.config.tables[0]
        description = Description(
            environment=ruleset.game.id,
            options=ruleset.option_values(),
            policy=config.design,
            observation_size=self.job.recipe.trained_on.observation_size,
            player_counts=[table.num_players for table in config.tables],
            optimizer=optimizer_name(self.model.policy),
            players=self.job.settings,
            algorithm=config.algorithm,
            ppo=config.ppo.model_dump(),
            steps=self.steps,
            seed=config.seed,
            updates=self.updates,
            seconds=round(time.perf_counter() - self._clock_zero, 1),
            cpu_seconds=round(time.process_time() - self._cpu_zero, 1),
            score=score,
        )
        write_checkpoint(folder, description, {WEIGHTS: self.weights(), RESUME: self._to_resume()})

    def _learn(self, left: float) -> None:
        """`left` is what annealing leaves of the learning rate."""
        raise NotImplementedError

    def _to_resume(self) -> Arrays:
        return optimizer_arrays(self.model.policy.optimizer)

    def _restore(self, arrays: Arrays) -> None:
        restore_optimizer(self.model.policy.optimizer, arrays)
