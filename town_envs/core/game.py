"""The interface of a game: a package whose modules follow the protocols in this file."""

import dataclasses
import importlib
import importlib.util
from collections.abc import Mapping
from functools import cache, cached_property, lru_cache
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np

from town_envs.checks import InputError, shown, suggestion
from town_envs.core import history
from town_envs.core.layout import Layout
from town_envs.core.variants import as_text, from_text, rulesets_of
from town_envs.jit import State

Position: TypeAlias = dict[str, Any]
"""A position as a dict of JSON values, in the form that a game's `notation.write` returns."""


class Rules(Protocol):
    """The interface of a game's `rules.py`.

    All the functions except `action_count` and `configure` are compiled. They must keep the legal
    moves in `state.moves` up to date.
    """

    STATE: np.dtype

    def action_count(self, options: Any) -> int: ...

    def configure(self, state: State, options: Any) -> None:
        """Write the game's own options into a zeroed state."""

    def deal(self, state: State) -> None:
        """Set up a new game.

        The state may still hold an earlier game, which must be overwritten.
        """

    def offer_moves(self, state: State) -> None:
        """Compute the legal moves of a position that `notation.read` has written."""

    def play(self, state: State, action: int) -> None:
        """Make a move that is known to be legal."""

    def score(self, state: State, seat: int) -> int: ...

    def standing(self, state: State, seat: int) -> int:
        """Return a number that is higher for a better rank, and equal for seats that tie."""

    def resample(self, state: State, seat: int) -> None:
        """Deal again everything that `seat` cannot see, in a way that ignores the real values."""


class Observation(Protocol):
    """The interface of a game's `observation.py`.

    Every value of an observation is between 0 and 1. The array `out` is already filled with zeros.
    The module may also define these optional names:

    - `WRITE_ONLY = True` promises that `observe` only assigns single values and calls `write_bits`.
      `observe` can then write uint8 directly, which is faster.
    - `ALWAYS_WRITTEN` is the number of values at the start of the observation that `observe` always
      sets. These values are not filled with zeros first, which is faster.
    - `shorter_sizes(options)` lists the lengths at which the observation can be cut off and still
      be a valid observation.
    - `BY_SEAT` names the hidden fields that have an entry for each seat. `state(seat)` rotates
      these fields so that the observing seat comes first.
    - A game with the option `observe_rules` defines `RULES`, the layout of the fields that this
      option adds at the end, and `options_in(values, options)`, which reads the rules from them.
    """

    HIDDEN: Layout

    def layout(self, options: Any) -> Layout: ...

    def observe(self, state: State, seat: int, out: np.ndarray) -> None: ...

    def reveal(self, state: State, out: np.ndarray) -> None:
        """Write the fields of `HIDDEN`, which `state(seat)` adds to that seat's observation."""


class History(Protocol):
    """The interface of a game's optional `history.py`, which keeps a log of the moves.

    A game without this module uses `core/history.py`. All the functions except `log_size` are
    compiled.

    The module may also have a compiled function `recall(state, log, seat, first, text)`, which
    builds an information state without replaying the game. `recall` writes the game's first
    position into the zeroed state `first`, with the fields that `notation.write` reads. For each
    move, as the seat saw it, `recall` writes a line feed and `MOVER: MOVE` into `text`. It returns
    the length of the text.
    """

    # whether `resample` or `observe` reads the log, so batches must keep it
    NEEDED_IN_BATCHES: bool

    def log_size(self, ruleset: "Ruleset") -> int:
        """Return the length of a log in 32-bit words. The length must be even."""

    def begin(self, state: State, log: np.ndarray) -> None: ...

    def play(self, rules: Rules, state: State, action: int, log: np.ndarray) -> None:
        """Make a legal move, and add it to the log."""

    def resample(self, rules: Rules, state: State, seat: int, log: np.ndarray, hides: bool) -> None:
        """Deal again everything that `seat` has not seen, including the draws in the log."""

    def observed(self, state: State) -> int:
        """Return the number of values that `observe` writes at the end of an observation."""

    def observe(self, state: State, seat: int, log: np.ndarray, out: np.ndarray) -> None: ...


class Notation(Protocol):
    """The interface of a game's `notation.py`, which handles positions, move names and text.

    The module is plain Python. If the keys of a position depend on the options, the module defines
    `keys(options)`, which is used instead of `KEYS`. If a move's name can reveal hidden
    information, the module defines `move_seen_by_others(name)`, which returns the name as the other
    seats see it.
    """

    KEYS: tuple[str, ...]

    def read(self, position: Mapping[str, Any], options: Any, state: State) -> None:
        """Check a position that has `KEYS`, and write it into a freshly configured state."""

    def write(self, state: State, options: Any) -> Position: ...

    def move_name(self, state: State, options: Any, action: int) -> str: ...

    def seen_by(self, position: Position, seat: int) -> Position:
        """Return the position with `?` in place of everything that `seat` may not see."""

    def text(self, view: Position, options: Any) -> str: ...


class Symmetry(Protocol):
    """The interface of a game's optional, compiled `symmetry.py`, for `town_envs.symmetric`.

    To allow variants, the module also has `shared_options(list_of_options)` in plain Python.
    That function returns options whose symmetries are symmetries of every variant.
    """

    def apply(
        self,
        options: State,
        key: np.uint64,
        given: np.ndarray,
        out: np.ndarray,
        actions: np.ndarray,
    ) -> None:
        """Draw a symmetry from `key` with `core.permutations`, and apply it to one row.

        `given` is an observation, an observation cut to one of its `shorter_sizes`, or a vector
        from `state(seat)`. On entry, `out` is a copy of `given`, and `actions` maps every action to
        itself. `options` is a state that holds the game's options but no position.
        """


class Transcript(Protocol):
    """The interface of a game's optional `transcript.py`, which OpenSpiel needs.

    The module is plain Python, and describes the game's draws as chance nodes. The rules of a game
    with this module must draw only with `draw_from` and `draw_among`. In a solo game, the module
    also defines `BEST_SCORE`.
    """

    OUTCOMES: int  # Every chance outcome is less than this number.

    def outcome_name(self, options: Any, earlier: int, outcome: int) -> str:
        """Name an outcome. `earlier` counts the draws that this deal or move has already made."""

    def transcript(self, states: Any, row: int) -> list[int]:
        """List the outcomes and actions that led to a game, if the game began with a deal."""

    def memory_size(self, ruleset: "Ruleset") -> int:
        """Return the maximum length of the list that `memory` returns."""

    def memory(self, states: Any, row: int, seat: int) -> list[float]:
        """Encode what a seat has seen but its observation no longer shows, as values in [0, 1]."""


class SearchStyle(NamedTuple):
    """A game's settings for the agent `search`.

    To change the defaults, a game defines `SEARCH` in its `tactics.py`.

    Attributes:
        simulations: The default number of rollouts for each decision.
        head_start: The bonus with which the heuristic's best move starts, compared with its
            second-best move. The bonus is added to the sum of the rollouts' rewards.
        epsilon: The probability that a move in a rollout is random. Random moves make the rollouts
            differ in a game that has no chance.
        score_margin_weight: The reward that a rollout adds for each point by which the searching
            seat leads the mean score of the other seats.
    """

    simulations: int = 1000
    head_start: float = 0.5
    epsilon: float = 0.0
    score_margin_weight: float = 0.0


class Tactics(Protocol):
    """The interface of a game's optional, compiled `tactics.py`.

    The module holds the heuristic that the agents `greedy` and `search` use.
    """

    def rate_moves(self, state: State, actions: np.ndarray, ratings: np.ndarray) -> None:
        """Rate each legal action, using only what the current player sees. Higher is better."""


@dataclasses.dataclass(frozen=True)
class Game:
    """A game, found by the name of its package. Modules are imported when first needed."""

    name: str
    package: str
    version: int = 0

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the game without its cached modules."""
        return Game, (self.name, self.package, self.version)

    def __hash__(self) -> int:
        return hash(self.package)

    @property
    def id(self) -> str:
        return f"{self.name}-v{self.version}"

    @property
    def gymnasium_id(self) -> str:
        return f"{self.name.title().replace('_', '')}-v{self.version}"

    @cached_property
    def rules(self) -> Rules:
        return self.module("rules")

    @cached_property
    def observation(self) -> Observation:
        return self.module("observation")

    @cached_property
    def notation(self) -> Notation:
        return self.module("notation")

    @cached_property
    def history(self) -> History:
        return self.module("history") if self.has_module("history") else history

    @cached_property
    def options_class(self) -> Any:
        """The game's `Options`: a frozen dataclass that has `num_players` and validates itself."""
        return self.module("options").Options

    @cached_property
    def is_solo(self) -> bool:
        return bool(self.options_class.num_players == 1)

    @cached_property
    def information(self) -> Literal["solo", "imperfect", "perfect"]:
        """Whether the game is solo, or is multiplayer with imperfect or perfect information."""
        return (
            "solo" if self.is_solo else "imperfect" if self.observation.HIDDEN.size else "perfect"
        )

    @cached_property
    def _default_ruleset(self) -> "Ruleset":
        """The ruleset with the default options.

        It is cached because validating options is slow, and functions such as `symmetric` look up
        the same game on every call.
        """
        return Ruleset(self, self.options_class())

    def has_module(self, name: str) -> bool:
        return _find(self.package, name) is not None

    def module(self, name: str) -> Any:
        return importlib.import_module(_find(self.package, name) or f"{self.package}.{name}")

    def ruleset(self, /, variants: object = None, **options: Any) -> "Ruleset":
        if variants is not None:
            return self.ruleset(**options).with_variants(as_text(variants))
        if not options:
            return self._default_ruleset
        known = [field.name for field in dataclasses.fields(self.options_class)]
        for name in options:
            if name not in known:
                hint = suggestion(name, known)
                raise InputError(f"{self.name} has no option {shown(name)}; {hint}")
        return Ruleset(self, self.options_class(**options))


@cache
def _find(package: str, name: str) -> str | None:
    """Find a game's module in the game's package, or in its subpackage `ai` or `ui`."""
    for folder in package, f"{package}.ai", f"{package}.ui":
        spec = importlib.util.find_spec(folder)
        if (
            spec
            and spec.submodule_search_locations
            and importlib.util.find_spec(f"{folder}.{name}")
        ):
            return f"{folder}.{name}"
    return None


@dataclasses.dataclass(frozen=True)
class Ruleset:
    """A game with its options, and with the variants that its games draw from, if there are any.

    With variants, `options` has only the values that each variant starts from. The rules of one
    game are then those of `States.ruleset_of`.
    """

    game: Game
    options: Any
    variants: str | None = None  # from `variants.as_text`

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the ruleset without its cached hash, which differs between processes."""
        return Ruleset, (self.game, self.options, self.variants)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.game, self.options, self.variants))

    @property
    def base(self) -> "Ruleset":
        """The same options without the variants."""
        return Ruleset(self.game, self.options) if self.variants else self

    @property
    def members(self) -> tuple["Ruleset", ...]:
        """The rules that a game may have, in the order of the states' `variant_index`."""
        return self._members if self.variants else (self,)

    @cached_property
    def _members(self) -> tuple["Ruleset", ...]:
        return _members_of(self.base, str(self.variants))

    def with_variants(self, variants: str | None) -> "Ruleset":
        ruleset = Ruleset(self.game, self.options, variants)
        _ = ruleset.members  # A wrong variant is refused now, before any game starts.
        return ruleset

    @property
    def num_players(self) -> int:
        return int(self.options.num_players)

    @cached_property
    def action_count(self) -> int:
        return self.game.rules.action_count(self.options)

    @cached_property
    def log_size(self) -> int:
        return max(map(self.game.history.log_size, self.members))

    @cached_property
    def layout(self) -> Layout:
        if self.variants:
            return max((each.layout for each in self.members), key=lambda layout: layout.size)
        return self.game.observation.layout(self.options)

    @cached_property
    def observation_sizes(self) -> list[int]:
        """The observation lengths that a network may expect.

        The list has the shorter lengths that a network may have been trained with, and then the
        current length.
        """
        if self.variants:
            by_size = {each.layout.size: each for each in (self.base, *self.members)}.values()
            sizes = {size for each in by_size for size in each.observation_sizes}
            return sorted(size for size in sizes if size <= self.layout.size)
        shorter: list[int] = getattr(self.game.observation, "shorter_sizes", lambda _: [])(
            self.options
        )
        return [*shorter, self.layout.size]

    @property
    def position_size(self) -> int:
        """The length of an observation without its `history` field, which needs the move log."""
        return (
            self.layout["history"].start
            if self.game.history.NEEDED_IN_BATCHES and "history" in self.layout
            else self.layout.size
        )

    @cached_property
    def state_layout(self) -> Layout:
        return self.layout + self.game.observation.HIDDEN

    def option_values(self) -> dict[str, Any]:
        """Return every option, and `variants` if there are any, ready for JSON."""
        values: dict[str, Any] = _with_lists(dataclasses.asdict(self.options))
        return values | ({"variants": from_text(self.variants)} if self.variants else {})

    def changed(self, /, **options: Any) -> "Ruleset":
        changed = self.game.ruleset(**(self.base.option_values() | options))
        return changed if "variants" in options else changed.with_variants(self.variants)

    @property
    def observes_rules(self) -> bool:
        return bool(getattr(self.options, "observe_rules", False))

    @property
    def hides_rules(self) -> bool:
        """Whether the games have several variants, and an observation does not show which."""
        return len(self.members) > 1 and not self.observes_rules

    def __setstate__(self, saved: dict[str, Any]) -> None:
        """Unpickle only the game and the options.

        A model's zip file from another release may also contain cached layouts, which must not be
        restored.
        """
        vars(self).update(game=saved["game"], options=saved["options"])


# Checking a thousand variants takes a good part of a second.
_members_of = lru_cache(16)(rulesets_of)


def _with_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_lists(item) for key, item in value.items()}
    return [_with_lists(item) for item in value] if isinstance(value, tuple) else value


def store(options: object, **checked: object) -> None:
    """Set fields of a frozen dataclass.

    Call this in `Options.__post_init__`, to replace the values that the user gave with the checked
    ones, such as a tuple in place of a list.

    Args:
        options: The dataclass instance to change.
        **checked: The new value of each field, by name.
    """
    for name, value in checked.items():
        object.__setattr__(options, name, value)
