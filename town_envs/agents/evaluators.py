"""A network's policy and values for positions: all that an agent or a search knows of it."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from town_envs.api.misuse import needs_whole_games
from town_envs.checks import InputError, shown
from town_envs.core.game import Game, Ruleset
from town_envs.core.states import States, checked_keys
from town_envs.network.running import run_network
from town_envs.shipped import shipped_folder

if TYPE_CHECKING:
    from town_envs.network.checkpoints import Checkpoint, TrainedOn
    from town_envs.network.trained import TrainedNetwork

_TIE = 1e-4  # Rounding depends on the batch and the processor, and must not decide between equals.
_ROWS_AT_ONCE = 256  # Larger batches fall out of the processor's cache.
_NOT_WANTED = np.zeros((0, 0))
_SAME_AS = "same_as.txt"


class Evaluator:
    """A network. `name` is what messages call it."""

    name: str
    shipped_name: str | None = None  # the pinned name, if the network is shipped for each game
    has_values = True
    has_memory = False
    runs_user_code = False
    sees_many_games = False

    @property
    def trained_on(self) -> Ruleset | None:
        raise NotImplementedError

    def check(self, ruleset: Ruleset) -> None:
        """Raise `InputError` unless the network can play that game with those options."""
        raise NotImplementedError

    def checksum(self, game: Game) -> str:
        """The SHA-256 of the weights, or an empty string if they are not known."""
        raise NotImplementedError

    def live_checksum(self, game: Game) -> str | None:
        """The `checksum` that these weights gave as a live model, before they were in a file."""
        return None

    def observation_size(self, ruleset: Ruleset) -> int:
        """How many values the network reads, from the start of an observation."""
        raise NotImplementedError

    def compiled(self, game: Game) -> "TrainedNetwork | None":
        """The network in the form that compiled code can run, if it has one."""
        return None

    def policy_and_value(self, states: States, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`[rows, actions]` log-probabilities, and `[rows, seats]` rewards still expected."""
        raise NotImplementedError

    def actions(
        self, states: States, rows: np.ndarray, keys: np.ndarray, sample: bool
    ) -> np.ndarray:
        """The likeliest action in each game, or with `sample` one that its key draws."""
        raise NotImplementedError

    def initial_hidden(self, count: int) -> np.ndarray:
        """If the network `has_memory`: its hidden states at the start of `count` games."""
        raise NotImplementedError

    def policy_and_hidden(
        self, states: States, rows: np.ndarray, hidden: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """If the network `has_memory`: its log-probabilities, and its next hidden states."""
        raise NotImplementedError


def pick_actions(
    log_probs: np.ndarray, keys: np.ndarray, sample: bool, tie: float = _TIE
) -> np.ndarray:
    if not sample:
        return np.asarray((log_probs >= log_probs.max(axis=1, keepdims=True) - tie).argmax(axis=1))
    totals = np.exp(log_probs).cumsum(axis=1)
    targets = (1 - (keys >> np.uint64(40)) / 2**24) * totals[:, -1]
    return np.asarray((totals >= targets[:, None]).argmax(axis=1))


class CompiledEvaluator(Evaluator):
    """A `moves` or `mlp` network, or the pinned name of one that is shipped for each game."""

    def __init__(self, name: str, source: "TrainedNetwork | str") -> None:
        self.name, self._source = name, source
        self.shipped_name = source if isinstance(source, str) else None
        self._checked: Ruleset | None = None

    @property
    def trained_on(self) -> Ruleset | None:
        return None if isinstance(self._source, str) else self._source.ruleset

    def check(self, ruleset: Ruleset) -> None:
        if ruleset is not self._checked:
            self.compiled(ruleset.game).check(self.name, ruleset)
            self._checked = ruleset

    def checksum(self, game: Game) -> str:
        return self.compiled(game).checksum

    def live_checksum(self, game: Game) -> str:
        return hashlib.sha256(self.compiled(game).network.weights.tobytes()).hexdigest()

    def observation_size(self, ruleset: Ruleset) -> int:
        trained = self.compiled(ruleset.game)
        return trained.shape[0] if trained.policy_settings.kind == "mlp" else ruleset.position_size

    def compiled(self, game: Game) -> "TrainedNetwork":
        return _shipped(self._source, game) if isinstance(self._source, str) else self._source

    def policy_and_value(self, states: States, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        log_probs = np.full((len(rows), states.ruleset.action_count), -np.inf)
        values = np.zeros((len(rows), states.ruleset.num_players))
        self._run(states, rows, np.zeros(len(rows), np.uint64), False, log_probs, values)
        return log_probs, values

    def actions(
        self, states: States, rows: np.ndarray, keys: np.ndarray, sample: bool
    ) -> np.ndarray:
        return self._run(states, rows, keys, sample, _NOT_WANTED, _NOT_WANTED)

    def _run(
        self, states: States, rows: np.ndarray, keys: np.ndarray, sample: bool, *outputs: np.ndarray
    ) -> np.ndarray:
        self.check(states.ruleset)  # Compiled code would read past another game's weights.
        trained, actions = self.compiled(states.game), np.empty(len(rows), np.int64)
        run_network(states.game, *trained.modules(states.game))(
            states.records,
            states.logs,
            states.checked(rows),
            checked_keys(keys, len(rows)),
            trained.network,
            trained.work(states.ruleset),
            bool(sample),
            actions,
            *outputs,
        )
        return actions


def shipped_checkpoint(name: str, game: Game) -> "Checkpoint":
    """`name` is pinned, as `ppo-v0` is. Its folder may only name another, in `same_as.txt`."""
    from town_envs.network.checkpoints import Checkpoint

    folder = shipped_folder("checkpoints") / game.id / name
    if not folder.exists():
        raise InputError(f"no {name} checkpoint is shipped for {game.id}")
    if (folder / _SAME_AS).exists():
        folder = folder.with_name((folder / _SAME_AS).read_text(encoding="utf-8").strip())
    return Checkpoint.read(folder)


@functools.cache
def _shipped(name: str, game: Game) -> "TrainedNetwork":
    from town_envs.network.trained import TrainedNetwork

    return TrainedNetwork.in_checkpoint(shipped_checkpoint(name, game))


@dataclasses.dataclass(eq=False)
class ArrayEvaluator(Evaluator):
    """A network of any framework: a user's function, a torch policy or an ONNX file.

    Attributes:
        forward: It takes `(ruleset, observations, masks)`, which are float32 `[n, size]` and bool
            `[n, actions]`. It returns logits `[n, actions]` and the mover's values `[n]`.
        origin: What the network was trained on, if that is known.
        shape: The numbers of inputs and of actions, where the network fixes them.
        kind: The kind of policy, if it is one that plays under any options.
        new_hidden: For a recurrent network, the function that gives the first hidden states of so
            many games. `forward` then also takes hidden states, and returns the next ones last.
        tie: Of the moves whose log-probabilities are this close to the best, the first is played.
    """

    name: str
    forward: Callable[..., Any]
    origin: "TrainedOn | None" = None
    weights_sha256: str = ""
    shape: tuple[int | None, int | None] = (None, None)
    kind: str | None = None
    new_hidden: Callable[[int], np.ndarray] | None = None
    tie: float = _TIE
    has_values: bool = True
    runs_user_code: bool = True

    def __post_init__(self) -> None:
        self.has_memory, self.sees_many_games = self.new_hidden is not None, True

    @property
    def trained_on(self) -> Ruleset | None:
        from town_envs.network.trained import ruleset_shaped

        return self.origin.ruleset if self.origin else ruleset_shaped(self.shape)

    def check(self, ruleset: Ruleset) -> None:
        from town_envs.network.trained import check_can_play, check_shape

        if self.origin:
            check_can_play(self.name, self.kind, self.origin, ruleset)
        num_actions = self.shape[1] or ruleset.action_count
        check_shape(self.name, (self.observation_size(ruleset), num_actions), ruleset)

    def checksum(self, game: Game) -> str:
        return self.weights_sha256

    def live_checksum(self, game: Game) -> str | None:
        return getattr(self.forward, "live_checksum", None)

    def observation_size(self, ruleset: Ruleset) -> int:
        if self.origin and not self.kind:
            return self.shape[0] or self.origin.observation_size
        return self.shape[0] or ruleset.layout.size

    def policy_and_value(self, states: States, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.has_memory:
            raise needs_whole_games(self.name)
        starts = range(0, len(rows), _ROWS_AT_ONCE)
        parts = [self._run(states, rows[first : first + _ROWS_AT_ONCE]) for first in starts]
        log_probs, own = map(np.concatenate, zip(*parts, strict=True))
        opponents = np.maximum(states.records["num_players"][rows] - 1, 1)
        is_mover = np.arange(states.ruleset.num_players) == states.to_move[rows, None]
        return log_probs, np.where(is_mover, own[:, None], (-own / opponents)[:, None])

    def actions(
        self, states: States, rows: np.ndarray, keys: np.ndarray, sample: bool
    ) -> np.ndarray:
        return pick_actions(self.policy_and_value(states, rows)[0], keys, sample, self.tie)

    def initial_hidden(self, count: int) -> np.ndarray:
        assert self.new_hidden is not None
        return self.new_hidden(count)

    def policy_and_hidden(
        self, states: States, rows: np.ndarray, hidden: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        log_probs, _, hidden = self._run(states, rows, hidden)
        return log_probs, hidden

    def _run(self, states: States, rows: np.ndarray, *hidden: np.ndarray) -> list[np.ndarray]:
        """Log-probabilities, the mover's values, and the next hidden states if there are any."""
        ruleset, (observations, masks) = states.ruleset, states.observe(rows)
        observations = observations[:, : self.observation_size(ruleset)]
        answer = self.forward(ruleset, observations, masks.astype(np.bool_), *hidden)
        if not isinstance(answer, tuple | list) or len(answer) != 2 + len(hidden):
            raise InputError(f"{self.name} must return logits and values, not {shown(answer)}")
        logits, values = (np.asarray(part, np.float64) for part in answer[:2])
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
        log_probs = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
        return [log_probs, values.reshape(-1), *answer[2:]]


def function_evaluator(name: str, function: Callable[..., Any]) -> ArrayEvaluator:
    """For a user's `function(observations, action_masks) -> logits, values`."""
    if not callable(function):
        raise InputError(
            "network must be a function (observations, action_masks) -> logits, values, not "
            f"{shown(function)}"
        )
    return ArrayEvaluator(name, functools.partial(_without_ruleset, function))


def _without_ruleset(function: Callable[..., Any], _: Ruleset, *arrays: np.ndarray) -> Any:
    return function(*arrays)
