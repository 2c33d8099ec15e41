"""A trained policy as an agent."""

import contextlib
from collections.abc import Iterator

import numpy as np
import torch

from town_envs.agents import BatchedAgent
from town_envs.core.game import Ruleset
from town_envs.core.states import States
from town_training.learning.policies import MovePolicy, Policy, judge, sampled

# Larger batches fall out of the processor's cache.
_GAMES_AT_ONCE = 256


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def check_same_shape(name: str, trained_on: Ruleset, ruleset: Ruleset) -> None:
    if ruleset.game != trained_on.game:
        raise ValueError(f"{name} was trained on {trained_on.game.id}, not {ruleset.game.id}")
    shapes = [(rules.layout.size, rules.action_count) for rules in (trained_on, ruleset)]
    if shapes[0] != shapes[1]:
        then, now = trained_on.option_values(), ruleset.option_values()
        changes = [f"{key}={then[key]}, not {now[key]}" for key in then if then[key] != now[key]]
        raise ValueError(
            f"{name} has the wrong shape: it takes {shapes[0][0]} numbers and {shapes[0][1]} "
            f"actions, and this game has {shapes[1][0]} and {shapes[1][1]}. It was trained with "
            + "; ".join(changes)
        )


class NetworkAgent(BatchedAgent):
    """Plays a policy's most likely legal move, or with `sample` draws one from it."""

    def __init__(
        self,
        name: str,
        policy: Policy,
        trained_on: Ruleset,
        *,
        sample: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(seed)
        self.name, self.policy, self.trained_on, self.sample = name, policy, trained_on, sample

    def check(self, ruleset: Ruleset) -> None:
        check_same_shape(self.name, self.trained_on, ruleset)

    def judge(self, states: States, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Log-probabilities and values for the seats to move, from their observations alone."""
        if isinstance(self.policy, MovePolicy):
            self.policy.ruleset = states.ruleset
        # One thread gives the same sums in every process, and leaves the cores to the workers.
        with torch_threads(1):
            parts = [
                judge(self.policy, *states.observe(rows[first : first + _GAMES_AT_ONCE]))
                for first in range(0, len(rows), _GAMES_AT_ONCE)
            ]
        log_probabilities, values = (np.concatenate(part) for part in zip(*parts, strict=True))
        return log_probabilities, values

    def rate(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        return self.judge(states, rows)[0]

    def choose(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        if not self.sample:
            return super().choose(states, rows, keys)
        return draw_actions(self.rate(states, rows, keys), keys)


def draw_actions(log_probabilities: np.ndarray, keys: np.ndarray) -> np.ndarray:
    chances = ((keys >> np.uint64(40)) / 2**24).astype(np.float32)
    with torch_threads(1):
        return sampled(torch.from_numpy(log_probabilities), torch.from_numpy(chances)).numpy()
