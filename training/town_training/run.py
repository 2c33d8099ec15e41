"""`Run`: what an algorithm is given. It makes networks, plays games and counts steps."""

import contextlib
import copy
import math
import numbers
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from town_envs.agents import BatchedAgent, as_agent
from town_envs.checks import InputError, shown, whole_number
from town_envs.core.rng import seed_key
from town_envs.core.states import bytes_for
from town_envs.parallel.executor import Executor
from town_envs.system.memory import require_memory
from town_training.callbacks import Callbacks
from town_training.configs.settings import PAST, SELF
from town_training.job import Job
from town_training.logs import Row
from town_training.policies.devices import usable
from town_training.policies.module_policy import GameInfo
from town_training.policies.networks import agent_of, as_network
from town_training.policies.outputs import Policy
from town_training.policies.state_dicts import load_weights
from town_training.self_play.games import SelfPlay, episodes_in
from town_training.self_play.league import League, Opponents
from town_training.self_play.transitions import Actor, Transitions

_RECENT_EPISODES = 100
_OWN_GAMES = "games of its own"  # in `trained_with`: nobody can tell who played in them


class Run:
    """The first argument of an `Algorithm`'s constructor.

    Its public names are the attributes below, and `new_network`, `collect` and `add_steps`.

    Attributes:
        game: What a plain module's constructor is given: sizes, options and layout.
        config: The run's config, with a field for each key, such as `config.total_timesteps`.
        device: The `torch.device` that the config names.
        steps: The number of decisions that have been collected so far.
        progress: `steps` as a share of `total_timesteps`, from 0 to 1.
    """

    def __init__(self, job: Job, executor: Executor | None = None) -> None:
        self.job, self.executor, self.config = job, executor, job.config
        self.game, self.device = GameInfo.of(job.spec.as_trained()), usable(job.config.device)
        if self.device.type == "cuda":
            torch.cuda.init()  # Until then, a GPU has no generator to seed.
        self.steps = self.updates = 0
        self.league = League(job, samples=job.algorithm.samples)
        self.self_play = SelfPlay(job.config.training_rulesets, job.config.num_envs)
        self.callbacks = Callbacks()
        self.start_weights = job.start  # for the networks that the algorithm's constructor makes
        self.figures: Row = {}  # to log, under their full names
        self.episodes: deque[dict[str, float]] = deque(maxlen=_RECENT_EPISODES)
        self.trained_with: dict[str, None] = {}
        self._named: dict[str, BatchedAgent] = {}

    @property
    def progress(self) -> float:
        return min(self.steps / self.config.total_timesteps, 1.0)

    def new_network(self) -> nn.Module:
        """Make a new instance of the config's `policy`, on `device`.

        With `start_from`, a network that is made in the algorithm's constructor has those weights.

        Returns:
            A module that is called as `network(observations, action_masks)`, and returns logits
            `[n, actions]`, which are not masked, and values `[n]`. If the policy is a plain
            module, this is an instance of that class, with its own arguments and shapes.
        """
        return as_network(self.new_policy()).train()

    def collect(
        self,
        act: Callable[..., Any],
        steps: int,
        opponents: Sequence[tuple[Any, float]] | None = None,
    ) -> Transitions:
        """Play whole games until the learner has made at least `steps` decisions.

        Args:
            act: `act(observations, action_masks)` takes a float32 tensor `[n, observation_size]`
                and a bool tensor `[n, actions]`, and returns a legal action for each row. It plays
                the learner's seat and every `self` seat, without gradients. It may also have a
                `context` parameter, as a function player may.
            steps: The smallest number of decisions to collect.
            opponents: Pairs of a player or a network, and its weight. Each other seat of each game
                draws one of them. The default is the config's `self_play.opponents`.

        Returns:
            Tensors on `device`, with a row for each decision.

        Raises:
            ValueError: If `act` returns an illegal action, or an opponent cannot play this game.
        """
        steps, ruleset = whole_number("steps", steps, 1), self.config.rulesets[-1]
        require_memory(bytes_for(ruleset, steps, steps_held=4), f"{steps:,} steps at once")
        actor = Actor(act, self.game.observation_size, self.device)
        with self.rollout():
            decisions = self.self_play.play(
                actor.begin, self.opponents(opponents), steps, self.key("games")
            )
            self.note_episodes(*episodes_in(decisions))
            self.count_steps(len(decisions.game))
        return actor.transitions(decisions)

    def add_steps(self, count: int) -> None:
        """Count decisions from games that the algorithm played without `collect`.

        Args:
            count: The number of decisions to add to `steps`.
        """
        self.trained_with[_OWN_GAMES] = None
        self.count_steps(whole_number("count", count, 0))

    def count_steps(self, count: int) -> None:
        self.steps += count
        self.callbacks.on_step(self.steps)

    def key(self, purpose: str) -> np.uint64:
        """Chance depends on the seed and the steps alone, so no generator's state is saved."""
        return seed_key(self.config.seed, f"{purpose} from step {self.steps}")

    def new_policy(self, learning_rate: float = 0.0) -> Policy:
        """The config's policy in Stable-Baselines3's form, which has an optimizer."""
        policy = self.job.spec.new_policy(learning_rate).to(self.device)
        if self.start_weights:
            load_weights(policy, self.start_weights)
        return policy

    @contextlib.contextmanager
    def rollout(self) -> Iterator[None]:
        self.callbacks.on_rollout_start()
        yield
        self.callbacks.on_rollout_end()

    def note_episodes(self, returns: np.ndarray, lengths: np.ndarray) -> None:
        pairs = zip(returns.tolist(), lengths.tolist(), strict=True)
        self.episodes.extend({"r": reward, "l": length} for reward, length in pairs)

    def opponents(self, given: Sequence[tuple[Any, float]] | None = None) -> Opponents:
        """The players for the next games: the `given` ones, or else the league's."""
        pairs = self.config.opponents.items() if given is None else _checked_pairs(given)
        if pairs and self.job.spec.ruleset.game.is_solo:
            raise InputError(f"{self.config.game} is played alone, so it takes no opponents")
        return [(self._opponent(opponent), weight) for opponent, weight in pairs if weight]

    def _opponent(self, opponent: Any) -> BatchedAgent | None:
        if isinstance(opponent, str) and opponent in (SELF, PAST, *self.job.agents):
            if opponent == PAST and PAST not in self.config.opponents:
                raise InputError("past has no snapshots: give it a weight in self_play.opponents")
            self.trained_with[opponent] = None
            return self.league.member(opponent, self.key("snapshot"))
        if isinstance(opponent, nn.Module):
            self.trained_with[PAST] = None
            return agent_of(copy.deepcopy(opponent), self.job.spec, sample=self.league.samples)
        if isinstance(opponent, str | os.PathLike):
            name = os.fspath(opponent)
            agent = self._named[name] = self._named.get(name) or as_agent(opponent)
        else:
            agent = as_agent(opponent)
        for ruleset in self.config.rulesets:
            agent.check(ruleset)
        self.trained_with[agent.name] = None
        return agent


def _checked_pairs(opponents: Any) -> list[tuple[Any, float]]:
    def is_pair(pair: Any) -> bool:
        has_two = isinstance(pair, list | tuple) and len(pair) == 2
        return has_two and isinstance(pair[1], numbers.Real) and 0 <= float(pair[1]) < math.inf

    pairs = list(opponents) if hasattr(opponents, "__iter__") else []
    if not (all(map(is_pair, pairs)) and any(weight for _, weight in pairs)):
        raise InputError(
            "opponents must be a list of (player, weight) pairs, with no weight below 0 and at "
            f"least one above 0, not {shown(opponents)}"
        )
    return [(opponent, float(weight)) for opponent, weight in pairs]
