"""Managing the buffers, threads and opponents of the compiled loop that plays rollouts."""

import functools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from town_envs.agents import BatchedAgent, GreedyAgent, RandomAgent
from town_envs.agents.networks import NetworkAgent
from town_envs.core.game import Ruleset
from town_envs.core.states import blank_states
from town_envs.network import scorer
from town_envs.network.features import features_of
from town_envs.network.layers import OUTPUTS, Network, Work
from town_envs.network.policy_settings import MOVES
from town_envs.network.trained import TrainedNetwork
from town_training.ppo import rollouts
from town_training.ppo.rollouts import MAX_OPPONENTS, SAMPLE, Opponents, Rollout
from town_training.self_play.league import cumulative_shares

ROWS_PER_SAMPLE = (
    8  # the initial number of feature rows for each sample; the buffers grow as needed
)
_SPARE_SAMPLES = 256  # extra room for each thread to finish its last game
_SIMPLE: dict[type, int] = {RandomAgent: rollouts.RANDOM, GreedyAgent: rollouts.GREEDY}


def can_collect(ruleset: Ruleset, features: int, others: Sequence[BatchedAgent]) -> bool:
    """Return whether the compiled loop can play these opponents, as well as `self` and `past`."""
    networks = [_network_of(agent, ruleset) for agent in others if type(agent) not in _SIMPLE]
    if len(others) > MAX_OPPONENTS - 2 or None in networks:
        return False
    all_settings = [network.policy_settings for network in networks if network]
    versions = {features, *(policy_settings.features for policy_settings in all_settings)}
    return (
        all(policy_settings.kind == MOVES for policy_settings in all_settings)
        and len(versions) <= 2
    )


def _network_of(agent: BatchedAgent | None, ruleset: Ruleset) -> TrainedNetwork | None:
    return agent.evaluator.compiled(ruleset.game) if type(agent) is NetworkAgent else None


class Collector:
    def __init__(self, rulesets: Sequence[Ruleset], features: int, size: int, threads: int) -> None:
        self._ruleset, self._features, self._size = rulesets[-1], features, size
        self._threads, self._helpers = threads, ThreadPoolExecutor(threads, "town_training")
        self._blank_states = np.concatenate(
            [blank_states(ruleset) for ruleset in rulesets], dtype=self._dtype
        )
        self._works: list[tuple[Work, Work]] = []
        capacity = size + _SPARE_SAMPLES * threads
        self._allocate(capacity, ROWS_PER_SAMPLE * capacity)

    @property
    def _dtype(self) -> np.dtype:
        return self._ruleset.game.rules.STATE

    def collect(
        self,
        learner: Network,
        opponents: Sequence[tuple[BatchedAgent | None, float]],
        key: np.uint64,
    ) -> np.ndarray:
        """Fill `rollout`, and return the indices of its samples, sorted by game and then by move.

        `opponents` has pairs of an agent and a weight. The agent None stands for the learner.
        """
        game = self._ruleset.game
        seated, other_features = self._seated(learner, opponents)
        features = features_of(game, self._features)
        collect = rollouts.collect(game, features, features_of(game, other_features))
        while True:
            counters = self.rollout.counters
            counters[:] = 0
            play = functools.partial(
                collect, self._blank_states, key, self._size, seated, self.rollout
            )
            helping = self._helpers.map(play, self._works[1:])
            play(self._works[0])
            list(helping)
            if not counters[rollouts.OVERFLOWED]:
                break
            used, held = counters[[rollouts.SAMPLES, rollouts.ROWS]], len(self.rollout.samples)
            samples = held * 3 // 2 if used[0] > held else held
            self._allocate(
                samples, max(int(1.25 * samples * used[1] / used[0]), len(self.rollout.rows))
            )
        games = self.rollout.samples["game"][: counters[rollouts.SAMPLES]]
        order = np.argsort(games, kind="stable")
        return order[games[order] <= games[order[self._size - 1]]]

    def _allocate(self, samples: int, rows: int) -> None:
        width = features_of(self._ruleset.game, self._features).LAYOUT.size
        self.rollout = Rollout(
            np.zeros(samples, SAMPLE),
            np.zeros(samples, self._dtype),
            np.zeros((rows, width), np.float32),
            np.zeros(6, np.int64),
        )

    def _seated(
        self, learner: Network, opponents: Sequence[tuple[BatchedAgent | None, float]]
    ) -> tuple[Opponents, int]:
        networks, kinds, other_features = [learner], [rollouts.LEARNER], self._features
        for agent, _ in opponents:
            network, kind = learner, _SIMPLE.get(type(agent), rollouts.LEARNER)
            if isinstance(agent, NetworkAgent) and (trained := _network_of(agent, self._ruleset)):
                network = trained.network
                kind = rollouts.SAMPLING if agent.sample else rollouts.LIKELIEST
                if trained.policy_settings.features != self._features:
                    kind = rollouts.OTHER_SAMPLING if agent.sample else rollouts.OTHER_LIKELIEST
                    other_features = trained.policy_settings.features or 0
            networks.append(network)
            kinds.append(kind)
        if not self._works:
            self._works = [self._new_works(networks, kinds) for _ in range(self._threads)]
        networks += [learner] * (MAX_OPPONENTS + 1 - len(networks))
        shares = cumulative_shares(weight for _, weight in opponents)
        return Opponents(tuple(networks), np.array(kinds), shares), other_features

    def _new_works(self, networks: list[Network], kinds: list[int]) -> tuple[Work, Work]:
        """Allocate working arrays for the largest network of each of the two feature versions."""

        def work(is_other: bool) -> Work:
            pairs = zip(networks, kinds, strict=True)
            same = [one for one, kind in pairs if (kind >= rollouts.OTHER_SAMPLING) == is_other]
            largest = max(same or networks, key=lambda network: network.layers[:, OUTPUTS].sum())
            return scorer.work_for(largest, self._ruleset)

        return work(False), work(True)
