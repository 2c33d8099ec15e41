"""A trained network as an agent."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from town_envs.agents.base import BatchedAgent, identity_of
from town_envs.agents.simple import unrated
from town_envs.checks import InputError
from town_envs.core.game import Game, Ruleset
from town_envs.core.states import States, checked_keys
from town_envs.network.running import run_network
from town_envs.shipped import shipped_folder

if TYPE_CHECKING:
    from town_envs.network.checkpoints import Checkpoint
    from town_envs.network.trained import Trained

_NOT_WANTED = np.zeros((0, 0))
_SAME_NETWORK = {("expert-v2", "town66-v0"): "ppo-v1"}


def shipped_checkpoint(name: str, game: Game) -> "Checkpoint":
    """`name` is pinned, as `ppo-v0` is."""
    from town_envs.network.checkpoints import Checkpoint

    folder = shipped_folder("checkpoints") / game.id / _SAME_NETWORK.get((name, game.id), name)
    if not folder.exists():
        raise InputError(f"no {name} checkpoint is shipped for {game.id}")
    return Checkpoint.read(folder)


@functools.cache
def _shipped(name: str, game: Game) -> "Trained":
    from town_envs.network.trained import Trained

    return Trained.in_checkpoint(shipped_checkpoint(name, game))


class NetworkAgent(BatchedAgent):
    """Plays a network's likeliest move, or with `sample` draws one from it.

    `source` is the network, or the pinned name of the one that is shipped for each game.
    """

    def __init__(
        self, name: str, source: "Trained | str", *, sample: bool = False, seed: int | None = None
    ) -> None:
        super().__init__(seed)
        self.name, self.source, self.sample = name, source, sample
        self._checked: Ruleset | None = None

    def trained(self, game: Game) -> "Trained":
        return _shipped(self.source, game) if isinstance(self.source, str) else self.source

    @property
    def trained_on(self) -> Ruleset | None:
        return None if isinstance(self.source, str) else self.source.ruleset

    def identity(self, ruleset: Ruleset) -> list[Any] | None:
        return identity_of(self, ruleset, self.trained(ruleset.game).network.uses_tanh)

    def check(self, ruleset: Ruleset) -> None:
        if ruleset is not self._checked:
            self.trained(ruleset.game).check(self.name, ruleset)
            self._checked = ruleset

    def settings(self, ruleset: Ruleset) -> dict[str, Any]:
        return {"sample": self.sample, "weights_sha256": self.trained(ruleset.game).checksum}

    def choose(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        return self._run(states, rows, keys, _NOT_WANTED, _NOT_WANTED)

    def rate(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        return self.assess(states, rows)[0]

    def assess(self, states: States, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`[rows, actions]` log-probabilities, and `[rows, seats]` rewards still expected."""
        priors, values = unrated(states, rows), np.zeros((len(rows), states.ruleset.num_players))
        self._run(states, rows, np.zeros(len(rows), np.uint64), priors, values)
        return priors, values

    def _run(
        self, states: States, rows: np.ndarray, keys: np.ndarray, *opinions: np.ndarray
    ) -> np.ndarray:
        self.check(states.ruleset)  # Compiled code would read past another game's weights.
        trained, actions = self.trained(states.game), np.empty(len(rows), np.int64)
        run_network(states.game, *trained.modules(states.game))(
            states.records,
            states.logs,
            states.checked(rows),
            checked_keys(keys, len(rows)),
            trained.network,
            trained.work(states.ruleset),
            bool(self.sample),
            actions,
            *opinions,
        )
        return actions
