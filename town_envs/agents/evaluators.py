"""Evaluators, through which agents and searches get a network's policy and values."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from town_envs.api.misuse import needs_game_starts_error
from town_envs.checks import InputError, shown
from town_envs.core.game import Game, Ruleset
from town_envs.core.states import States, checked_keys
from town_envs.network.running import run_network
from town_envs.shipped import shipped_folder

if TYPE_CHECKING:
    from town_envs.network.checkpoints import Checkpoint, TrainedOn
    from town_envs.network.trained import TrainedNetwork

# Log-probabilities that are this close count as equal. Rounding depends on the batch and on the
# processor, so it must not decide between equally good moves.
_TIE = 1e-4
_ROWS_AT_ONCE = 256  # Larger batches do not fit in the processor's cache.
_NO_OUTPUT = np.zeros((0, 0))
_SAME_AS = "same_as.txt"


class Evaluator:
    """The interface of a network. `name` is the network's name in error messages."""

    name: str
    shipped_name: str | None = None  # the name with its version, if the network is shipped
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
        """Return the SHA-256 of the weights, or an empty string if the weights are not known."""
        raise NotImplementedError

    def live_checksum(self, game: Game) -> str | None:
        """Return the `checksum` that these weights had in memory, before they were saved."""
        return None

    def observation_size(self, ruleset: Ruleset) -> int:
        """Return how many values the network reads from the start of an observation."""
        raise NotImplementedError

    def compiled(self, game: Game) -> "TrainedNetwork | None":
        """Return the network in a form that compiled code can run, or None if it has none."""
        return None

    def policy_and_value(self, states: States, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return log-probabilities `[rows, actions]` and values `[rows, seats]`.

        A value is the reward that a seat can still expect.
        """
        raise NotImplementedError

    def actions(
        self, states: States, rows: np.ndarray, keys: np.ndarray, sample: bool
    ) -> np.ndarray:
        """Return the most likely action in each game, or with `sample` a sampled action."""
        raise NotImplementedError

    def initial_hidden(self, count: int) -> np.ndarray:
        """Return a recurrent network's hidden states for the start of `count` games."""
        raise NotImplementedError

    def policy_and_hidden(
        self, states: States, rows: np.ndarray, hidden: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return a recurrent network's log-probabilities and its next hidden states."""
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
    """Runs a `moves` or `mlp` network in compiled code.

    `source` is the network itself, or a name such as `ppo-v1` that has a shipped network for each
    game.
    """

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
        return self._run(states, rows, keys, sample, _NO_OUTPUT, _NO_OUTPUT)

    def _run(
        self, states: States, rows: np.ndarray, keys: np.ndarray, sample: bool, *outputs: np.ndarray
    ) -> np.ndarray:
        # In the wrong game, compiled code would read beyond the weights.
        self.check(states.ruleset)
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
    """Read the shipped checkpoint of a name that includes its version, such as `ppo-v0`.

    If the name's folder has the file `same_as.txt`, that file names the checkpoint to read instead.
    """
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
    """Runs a network from any framework: a user's function, a torch policy or an ONNX file.

    Attributes:
        forward: A function of `(ruleset, observations, masks)`. The observations are float32
            `[n, size]`, and the masks are bool `[n, actions]`. The function returns logits
            `[n, actions]` and the values `[n]` of the current player.
        origin: The game and options that the network was trained on, if they are known.
        shape: The number of inputs and the number of actions. Each is None if the network does not
            fix it.
        kind: The kind of policy, if that kind can play under any options.
        new_hidden: For a recurrent network, a function that takes a number of games and returns
            their first hidden states. `forward` then takes the hidden states as its last argument,
            and returns the next hidden states as its last result.
        tie: Moves whose log-probabilities are within this distance of the best count as tied. The
            tied move with the lowest action number is played.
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
        from town_envs.network.trained import ruleset_with_shape

        return self.origin.ruleset if self.origin else ruleset_with_shape(self.shape)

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
            raise needs_game_starts_error(self.name)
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
        """Return the log-probabilities, the current players' values, and any hidden states."""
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
    """Wrap a user's `function(observations, action_masks) -> logits, values`."""
    if not callable(function):
        raise InputError(
            "network must be a function (observations, action_masks) -> logits, values, not "
            f"{shown(function)}"
        )
    return ArrayEvaluator(name, functools.partial(_without_ruleset, function))


def _without_ruleset(function: Callable[..., Any], _: Ruleset, *arrays: np.ndarray) -> Any:
    return function(*arrays)
