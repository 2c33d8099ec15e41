"""Move features, which describe the position after each move (Sutton and Barto, 2018).

Such a position is called an afterstate. The features of a game have numbered versions.
"""

import functools
import itertools
from typing import Any, NamedTuple, Protocol

import numpy as np

from town_envs.api.inspecting import ruleset_in
from town_envs.checks import InputError, whole_number
from town_envs.core.game import Game, Ruleset
from town_envs.core.layout import Layout
from town_envs.core.state import count_moves, list_moves
from town_envs.core.states import blank_states
from town_envs.core.variants import MAX_VARIANTS
from town_envs.jit import Kernel, State, compiled, kernel
from town_envs.jit.matmul import clear, numeric
from town_envs.jit.stack import copy_of

# The moves of one position differ much less than different positions do, so the differences between
# moves are scaled up.
DIFFERENCE_GAIN = 3.0


class Features(Protocol):
    """The functions that a game's `features_v0.py`, `features_v1.py` and so on must provide.

    These modules compute the inputs of a `moves` network. Checkpoints depend on the exact values,
    so a released version must never change. An argument named `view` is a state whose seats are
    renumbered so that the current player is seat 0.

    A module may also have a function `resample` with the same signature as in the rules. The agent
    `expert` then uses that function to sample more plausible determinizations.
    """

    LAYOUT: Layout

    def turn_to_mover(self, state: State) -> None:
        """Renumber the seats of a state in place, so that the current player is seat 0."""

    def restore(self, observation: np.ndarray, state: State) -> None:
        """Rebuild a state from the current player's observation, with that player as seat 0.

        `state` must already hold the game's options.
        """

    def shortlist(self, view: State, actions: np.ndarray) -> int:
        """Move the actions that the network should score to the front of `actions`.

        Return their number. The other legal actions are not considered.
        """

    def describe_moves(self, view: State, actions: np.ndarray, rows: np.ndarray) -> None:
        """Write the features of `actions[i]` to `rows[i]`, which starts zeroed.

        The current player is seat 0 in `view`. Use only what that player may see.
        """


class MoveFeatures(NamedTuple):
    """The features of all the legal moves in `n` observations, as `move_features` returns them.

    `max_moves` is the largest number of legal moves in any of the observations. The rows of an
    observation that has fewer legal moves are padded.

    Attributes:
        features: float32 `[n, max_moves, layout.size]`. The features of each legal move, padded
            with 0.
        actions: int64 `[n, max_moves]`. The action that each row of features describes, padded with
            -1.
        layout: The fields of one move's features, by name. Printing the layout gives a table of the
            fields.
    """

    features: np.ndarray
    actions: np.ndarray
    layout: Layout


class Described(NamedTuple):
    """The move features of many observations, concatenated as the input of a network.

    Only the moves that the network should score are included.
    """

    owners: np.ndarray  # [moves]: the index of the observation that each move belongs to
    actions: np.ndarray  # [moves]
    differences: np.ndarray  # [moves, width]
    means: np.ndarray  # [observations, width]


@functools.cache
def newest_version(game: Game) -> int:
    count = next(n for n in itertools.count() if not game.has_module(f"features_v{n}"))
    if not count:
        raise InputError(
            f"{game.name} has no features_v0.py, so its moves cannot be described: "
            "use the policy mlp, which needs no move features"
        )
    return count - 1


@functools.cache
def features_of(game: Game, version: int) -> Any:
    name = f"the version of the features of {game.name}"
    return game.module(f"features_v{whole_number(name, version, 0, newest_version(game))}")


def move_features(
    game: Any, observations: np.ndarray, *, version: int = 0, **options: Any
) -> MoveFeatures:
    """Describe each legal move with a vector of features, for a policy that scores moves.

    The features describe the move's afterstate, which is the position that the move leads to. They
    use only information that is in the observation.

    Args:
        game: The environment or batch that the observations came from, or the game's name.
        observations: float32 or uint8 `[n, observation size]`. Each row must be the observation of
            the player whose turn it is.
        version: The version of the features. The built-in games have versions 0 and 1. Version 1
            adds forecasts of how the game will end.
        **options: The game's options, and `variants`. If `game` is a name, pass the options that
            the observations were made with.

    Returns:
        The features and the actions that they describe.

    Raises:
        ValueError: If the game, an option or the version is unknown, if the game has no move
            features, or if the observations have the wrong shape.

    Example:
        >>> import town_envs
        >>> games = town_envs.batch("town66", num_envs=4, seed=0)
        >>> moves = town_envs.move_features(games, games.reset().observation)
        >>> moves.features.shape == (*moves.actions.shape, moves.layout.size)
        True
    """
    ruleset = ruleset_in(game, **options)
    features = features_of(ruleset.game, whole_number("version", version, 0))
    views, counts = restored(ruleset, observations)
    shape = len(views), counts.max(initial=0)
    rows, actions = np.zeros((*shape, features.LAYOUT.size), np.float32), np.full(shape, -1)
    _describe_every_move(ruleset.game, features)(views, actions, rows)
    return MoveFeatures(rows, actions, features.LAYOUT)


def restored(ruleset: Ruleset, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rebuild a state from each observation, with the current player as seat 0.

    Return the states, and the number of legal moves in each.
    """
    given = np.asarray(observations)
    if (
        given.ndim == 2
        and given.shape[1] in ruleset.observation_sizes[:-1]
        and not ruleset.observes_rules
    ):
        given = np.pad(given, ((0, 0), (0, ruleset.layout.size - given.shape[1])))
    if given.shape[1:] != (ruleset.layout.size,):
        raise InputError(
            f"expected observations of shape (n, {ruleset.layout.size}), not {given.shape}"
        )
    scaled = given / np.float32(255) if given.dtype == np.uint8 else given
    views, counts = _states_with_rules(ruleset, scaled), np.empty(len(given), np.int64)
    _restore(ruleset.game)(np.require(scaled, np.float32, ["C", "A", "W"]), views, counts)
    return views, counts


def describe_views(game: Game, version: int, views: np.ndarray, counts: np.ndarray) -> Described:
    features, most = features_of(game, version), counts.sum()
    width = features.LAYOUT.size
    owners, actions = np.empty(most, np.int64), np.empty(most, np.int64)
    rows, means = np.empty((most, width), np.float32), np.zeros((len(views), width), np.float32)
    total = _describe_shortlists(game, features)(views, owners, actions, rows, means)
    return Described(owners[:total], actions[:total], rows[:total], means)


@compiled
def describe(
    features: Features, state: State, actions: np.ndarray, mean: np.ndarray, rows: np.ndarray
) -> int:
    """Compute the features of the moves that are worth scoring, and return their number.

    `mean` receives the mean of the moves' features, and `rows` receives each move's scaled
    difference from that mean.
    """
    view = copy_of(state)
    features.turn_to_mover(view)
    count = features.shortlist(view, actions[: list_moves(view, actions)])
    clear(rows[:count])
    features.describe_moves(view, actions[:count], rows[:count])
    _centre(mean, rows[:count])
    return count


@numeric
def _centre(mean: np.ndarray, rows: np.ndarray) -> None:
    for column in range(len(mean)):
        mean[column] = 0
    share = np.float32(1 / len(rows))
    for move in range(len(rows)):
        for column in range(len(mean)):
            mean[column] += share * rows[move, column]
    for move in range(len(rows)):
        for column in range(len(mean)):
            rows[move, column] = np.float32(DIFFERENCE_GAIN) * (rows[move, column] - mean[column])


def _states_with_rules(ruleset: Ruleset, observations: np.ndarray) -> np.ndarray:
    """For each observation, return a state that holds only the options of its game."""
    if ruleset.observes_rules:
        base, size = ruleset.base, ruleset.game.module("observation").RULES.size
        rules = np.ascontiguousarray(observations[:, -size:], np.float32)
        content = bytearray().join([_state_with_rules(base, row.tobytes()) for row in rules])
        return np.frombuffer(content, ruleset.game.rules.STATE)
    if ruleset.hides_rules:
        raise hidden_rules(ruleset, "use an agent that is given the environment, from make_agent")
    return np.repeat(_blank_states(ruleset), len(observations))


def hidden_rules(ruleset: Ruleset, other_remedy: str) -> InputError:
    return InputError(
        "move features depend on the rules, but these games have several variants, and an "
        "observation does not show which: "
        + "set the option observe_rules, or " * hasattr(ruleset.options, "observe_rules")
        + other_remedy
    )


_blank_states = functools.lru_cache(blank_states)


@functools.lru_cache(4 * MAX_VARIANTS)
def _state_with_rules(base: Ruleset, rules: bytes) -> bytes:
    game = base.game
    try:
        options = game.module("observation").options_in(
            np.frombuffer(rules, np.float32), base.options
        )
        own = Ruleset(game, options)
        if (own.layout.size, own.action_count) != (base.layout.size, base.action_count):
            raise InputError("they change the size of the observation or the number of actions")
    except (ValueError, OverflowError) as error:
        raise InputError(f"an observation shows rules that cannot be: {error}") from None
    return blank_states(own).tobytes()


@kernel
def _restore(game: Game) -> Kernel:
    features: Features = features_of(game, 0)

    def restore(observations: np.ndarray, views: State, counts: np.ndarray) -> None:
        for i in range(len(views)):
            features.restore(observations[i], views[i])
            counts[i] = count_moves(views[i])

    return restore


@kernel
def _describe_every_move(game: Game, features: Features) -> Kernel:
    def describe_every_move(views: State, actions: np.ndarray, rows: np.ndarray) -> None:
        for i in range(len(views)):
            count = list_moves(views[i], actions[i])
            if count > 0:
                features.describe_moves(views[i], actions[i, :count], rows[i, :count])

    return describe_every_move


@kernel
def _describe_shortlists(game: Game, features: Features) -> Kernel:
    def describe_shortlists(
        views: State, owners: np.ndarray, actions: np.ndarray, rows: np.ndarray, means: np.ndarray
    ) -> int:
        total = 0
        for i in range(len(views)):
            if count_moves(views[i]):
                count = describe(features, views[i], actions[total:], means[i], rows[total:])
                for move in range(total, total + count):
                    owners[move] = i
                total += count
        return total

    return describe_shortlists
