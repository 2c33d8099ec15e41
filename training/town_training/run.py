"""The `Run` object, through which an algorithm makes networks, plays games and counts steps."""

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
# Stands in `trained_with` for the unknown opponents of games played without `collect`.
_OWN_GAMES = "games of its own"


class Run:
    """A training run, through which an algorithm makes networks, plays games and counts steps.

    The trainer creates the `Run` and passes it to the constructor of your `Algorithm`. Your
    algorithm may use the attributes below, the property `progress`, and the methods `new_network`,
    `collect` and `add_steps`. All other members are internal.

    Attributes:
        game: A `GameInfo` with the game's options, observation size and number of actions.
        config: The run's config, with an attribute for each key, such as `config.total_timesteps`.
        device: The `torch.device` that the config key `device` chose.
        steps: The number of steps that the run has taken so far. A step is one decision by the
            algorithm that is being trained.
    """

    def __init__(self, job: Job, executor: Executor | None = None) -> None:
        self.job, self.executor, self.config = job, executor, job.config
        self.game, self.device = GameInfo.of(job.spec.as_trained()), usable(job.config.device)
        if self.device.type == "cuda":
            torch.cuda.init()  # A GPU has no generator to seed until CUDA is initialised.
        self.steps = self.updates = 0
        self.league = League(job, samples=job.algorithm.samples)
        self.self_play = SelfPlay(job.config.training_rulesets, job.config.num_envs)
        self.callbacks = Callbacks()
        # The networks that the algorithm's constructor makes start with these weights.
        self.start_weights = job.start
        self.figures: Row = {}  # extra numbers to log, by their full column names
        self.episodes: deque[dict[str, float]] = deque(maxlen=_RECENT_EPISODES)
        self.trained_with: dict[str, None] = {}
        self._named: dict[str, BatchedAgent] = {}

    @property
    def progress(self) -> float:
        """The finished fraction of the run, from 0 to 1: `steps` divided by `total_timesteps`."""
        return min(self.steps / self.config.total_timesteps, 1.0)

    def new_network(self) -> nn.Module:
        """Make a new network of the kind that the config's `policy` section describes.

        If the config has `start_from`, every network that you make in the algorithm's constructor
        starts with the weights of that checkpoint. This is also true in a resumed run.

        To learn Q-values, use the `mlp` policy or a module of your own. The default policy,
        `moves`, does not score every legal move, and gives a logit of -10,000 to the moves that it
        skips. A Stable-Baselines3 policy that overrides `forward` gives log-probabilities in place
        of logits.

        Returns:
            A module on `device`, in training mode. Calling `network(observations, action_masks)`
            returns unmasked logits `[n, num_actions]` and values `[n]`. If the policy is a
            `torch.nn.Module` of your own, the result is an instance of your class. A recurrent
            module therefore also takes and returns its hidden state.
        """
        return as_network(self.new_policy()).train()

    def collect(
        self,
        act: Callable[..., Any],
        steps: int,
        opponents: Sequence[tuple[Any, float]] | None = None,
    ) -> Transitions:
        """Play whole games until `act` has made at least `steps` decisions, and return them.

        At most `num_envs` games are played at the same time. In each game, `act` plays one randomly
        chosen seat. Every other seat gets an opponent that is drawn from `opponents`. If the
        opponent `self` is drawn for a seat, `act` plays that seat too. The decisions are added to
        `run.steps`.

        This method never switches your network between training mode and evaluation mode. If your
        network has dropout or BatchNorm, call `eval()` before `collect` and `train()` afterwards.

        Args:
            act: The function that chooses the moves. It is called without gradients as
                `act(observations, action_masks)`, with a float32 tensor `[n, observation_size]` and
                a bool tensor `[n, num_actions]`, where `n` may be 1. It returns one legal action
                for each row. If `act` has a parameter called `context`, it also gets the arrays
                `context.game`, `context.seat` and `context.first`, which let it keep a hidden state
                for each game and seat. `context.first` is true at a seat's first decision in a
                game. The game and seat numbers are the same as in the result.
            steps: The minimum number of decisions to collect. Games are always played to the end,
                so the result usually has more rows.
            opponents: A list of `(opponent, weight)` pairs. The chance that an opponent is drawn is
                proportional to its weight. An opponent may be an agent, an agent's name, a network
                or `"self"`. It may also be `"past"`, if the config's `self_play.opponents` gives
                `past` a weight. A network samples its moves, unless `Algorithm.samples` is False.
                The default is the config's `self_play.opponents`.

        Returns:
            A `Transitions` tuple of tensors on `device`, with one row for each decision that `act`
            made.

        Raises:
            ValueError: If `act` returns an illegal action, if an opponent cannot play this game, or
                if the decisions would not fit in memory.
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
        """Add to `run.steps` the decisions from games that you played without `collect`.

        Args:
            count: The number of decisions to add.

        Raises:
            ValueError: If `count` is negative, or is not a whole number.
        """
        self.trained_with[_OWN_GAMES] = None
        self.count_steps(whole_number("count", count, 0))

    def count_steps(self, count: int) -> None:
        """Add `count` to `steps`, and call the callbacks' `on_step`."""
        self.steps += count
        self.callbacks.on_step(self.steps)

    def key(self, purpose: str) -> np.uint64:
        """Return the random key for `purpose` at the current step.

        The key depends only on the seed and the step count, so no generator's state has to be
        saved.
        """
        return seed_key(self.config.seed, f"{purpose} from step {self.steps}")

    def new_policy(self, learning_rate: float = 0.0) -> Policy:
        """Make the config's policy as a Stable-Baselines3 policy, which has its own optimizer."""
        policy = self.job.spec.new_policy(learning_rate).to(self.device)
        if self.start_weights:
            load_weights(policy, self.start_weights)
        return policy

    @contextlib.contextmanager
    def rollout(self) -> Iterator[None]:
        """Tell the callbacks when a rollout starts and when it ends."""
        self.callbacks.on_rollout_start()
        yield
        self.callbacks.on_rollout_end()

    def note_episodes(self, returns: np.ndarray, lengths: np.ndarray) -> None:
        """Record the returns and lengths of finished games, for the log."""
        pairs = zip(returns.tolist(), lengths.tolist(), strict=True)
        self.episodes.extend({"r": reward, "l": length} for reward, length in pairs)

    def opponents(self, given: Sequence[tuple[Any, float]] | None = None) -> Opponents:
        """Return the weighted opponents for the next games: `given`, or else the config's."""
        pairs = self.config.opponents.items() if given is None else _checked_pairs(given)
        if pairs and self.job.spec.ruleset.game.is_solo:
            raise InputError(f"{self.config.game} is played alone, so it takes no opponents")
        return [(self._opponent(opponent), weight) for opponent, weight in pairs if weight]

    def _opponent(self, opponent: Any) -> BatchedAgent | None:
        if isinstance(opponent, str) and opponent in (SELF, PAST, *self.job.agents):
            if opponent == PAST and PAST not in self.config.opponents:
                raise InputError("past has no snapshots: give past a weight in self_play.opponents")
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
            "opponents must be a list of (agent, weight) pairs, with no weight below 0 and at "
            f"least one above 0, not {shown(opponents)}"
        )
    return [(opponent, float(weight)) for opponent, weight in pairs]
