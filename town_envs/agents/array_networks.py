"""A network from any framework as an agent: a function from arrays to logits and values."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from town_envs.agents.base import BatchedAgent
from town_envs.api.single.base import ONLY_ROW
from town_envs.checks import InputError, shown
from town_envs.core.game import Ruleset
from town_envs.core.history import USED
from town_envs.core.states import States

if TYPE_CHECKING:
    from town_envs.network.checkpoints import TrainedOn

_TIE = 1e-4  # Rounding depends on the batch and the processor, and must not decide between equals.
_ROWS_AT_ONCE = 256  # Larger batches fall out of the processor's cache.


class ArrayNetworkAgent(BatchedAgent):
    """Plays a network's likeliest move, or with `sample` draws one. A subclass gives `forward`."""

    has_values = True

    def __init__(
        self,
        name: str,
        origin: "TrainedOn | None" = None,
        checksum: str = "",
        *,
        sample: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(seed)
        self.name, self.origin, self.checksum, self.sample = name, origin, checksum, sample

    def forward(self, ruleset: Ruleset, observations: np.ndarray, masks: np.ndarray) -> Any:
        """Logits `[n, actions]`, and the mover's values `[n]`."""
        raise NotImplementedError

    @property
    def trained_on(self) -> Ruleset | None:
        return self.origin and self.origin.ruleset

    def observation_size(self, ruleset: Ruleset) -> int:
        return self.origin.observation_size if self.origin else ruleset.layout.size

    def check(self, ruleset: Ruleset) -> None:
        from town_envs.network.trained import check_can_play

        if self.origin:
            check_can_play(self.name, None, self.origin, ruleset)

    def settings(self, ruleset: Ruleset) -> dict[str, Any]:
        return {"sample": self.sample} | (
            {"weights_sha256": self.checksum} if self.checksum else {}
        )

    def assess(self, states: States, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`[rows, actions]` log-probabilities, and `[rows, seats]` rewards still expected."""
        ruleset, parts = states.ruleset, []
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            observations, masks = states.observe(rows[first : first + _ROWS_AT_ONCE])
            answer = self.forward(ruleset, observations, masks.astype(np.bool_))
            parts.append(self._read(answer, masks))
        priors, own = map(np.concatenate, zip(*parts, strict=True))
        rivals = np.maximum(states.records["num_players"][rows] - 1, 1)
        is_mover = np.arange(ruleset.num_players) == states.to_move[rows, None]
        return priors, np.where(is_mover, own[:, None], (-own / rivals)[:, None])

    def rate(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        return self.assess(states, rows)[0]

    def choose(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        return self._chosen(self.rate(states, rows, keys), keys)

    def _chosen(self, priors: np.ndarray, keys: np.ndarray) -> np.ndarray:
        if not self.sample:
            return np.asarray((priors >= priors.max(axis=1, keepdims=True) - _TIE).argmax(axis=1))
        totals = np.exp(priors).cumsum(axis=1)
        targets = (1 - (keys >> np.uint64(40)) / 2**24) * totals[:, -1]
        return np.asarray((totals >= targets[:, None]).argmax(axis=1))

    def _read(self, answer: Any, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not isinstance(answer, tuple | list) or len(answer) != 2:
            raise InputError(f"{self.name} must return logits and values, not {shown(answer)}")
        logits, values = (np.asarray(part, np.float64) for part in answer)
        if logits.shape != masks.shape or values.shape not in (masks.shape[:1], (len(masks), 1)):
            raise InputError(
                f"{self.name} must give logits of shape {masks.shape} and values of shape "
                f"{masks.shape[:1]}, not {logits.shape} and {values.shape}"
            )
        logits = np.where(masks, logits, -np.inf)
        highest = logits.max(axis=1, keepdims=True)
        if not (np.isfinite(highest).all() and np.isfinite(values).all()):
            raise InputError(f"{self.name} gives logits or values that are not numbers")
        logits -= highest
        return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)), values.reshape(-1)


class FunctionNetwork(ArrayNetworkAgent):
    """`function(observations, action_masks) -> logits, values`."""

    def __init__(self, name: str, function: Callable[..., Any], **settings: Any) -> None:
        if not callable(function):
            raise InputError(
                "network must be a function (observations, action_masks) -> logits, values, not "
                f"{shown(function)}"
            )
        super().__init__(name, **settings)
        self.function = function

    def forward(self, ruleset: Ruleset, observations: np.ndarray, masks: np.ndarray) -> Any:
        return self.function(observations, masks)


class RecurrentAgent(ArrayNetworkAgent):
    """A network with a hidden state for each game and seat, which `Players` keeps for it."""

    def first_hidden(self, count: int) -> np.ndarray:
        raise NotImplementedError

    def recur(self, observations: np.ndarray, masks: np.ndarray, hidden: np.ndarray) -> Any:
        """Logits, values and the next hidden states."""
        raise NotImplementedError

    def forward(self, ruleset: Ruleset, observations: np.ndarray, masks: np.ndarray) -> Any:
        raise InputError(
            f"{self.name} has a memory, and cannot tell here where games begin: use it through "
            "act or evaluate, or as an environment's opponent"
        )

    def choose_with(
        self, hidden: np.ndarray, states: States, rows: np.ndarray, keys: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        observations, masks = states.observe(rows)
        *answer, hidden = self.recur(observations, masks.astype(np.bool_), hidden)
        return self._chosen(self._read(answer, masks)[0], keys), hidden

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        vars(self).pop("_by_seat", None)

    def act(self, env: Any) -> int:
        """Driven by hand, it remembers one game: until `reset`, or a game with no more moves."""
        states, by_seat = self._states_of(env), vars(self).setdefault("_by_seat", {})
        seat, length = int(states.to_move[0]), int(states.logs[0, USED])
        if any(length <= then for then, _ in by_seat.values()):
            by_seat.clear()
        hidden = by_seat[seat][1] if seat in by_seat else self.first_hidden(1)
        actions, hidden = self.choose_with(hidden, states, ONLY_ROW, self._next_keys(1))
        by_seat[seat] = length, hidden
        return int(actions[0])
