"""What a game must provide: a package with the modules that the protocols here describe."""

import dataclasses
import importlib
import importlib.util
from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np

from town_envs.checks import InputError, shown, suggestion
from town_envs.core import history
from town_envs.core.layout import Layout
from town_envs.jit import State

Position: TypeAlias = dict[str, Any]


class Rules(Protocol):
    """`rules.py`. The functions from `deal` on are compiled, and keep `state.moves` up to date."""

    STATE: np.dtype

    def action_count(self, options: Any) -> int: ...

    def configure(self, state: State, options: Any) -> None:
        """Write the game's own options into a zeroed state."""

    def deal(self, state: State) -> None:
        """Set up a new game, whatever was in the state before."""

    def offer_moves(self, state: State) -> None:
        """Work out the legal moves of a position that `notation.read` has written."""

    def play(self, state: State, action: int) -> None:
        """Make a move that is known to be legal."""

    def score(self, state: State, seat: int) -> int: ...

    def standing(self, state: State, seat: int) -> int:
        """Higher for a seat that ranks higher, and equal for seats that tie."""

    def resample(self, state: State, seat: int) -> None:
        """Deal again all that `seat` cannot see in this position, without looking at it."""


class Observation(Protocol):
    """`observation.py`. Values lie between 0 and 1; `out` comes zeroed.

    Two optional constants are for speed. `WRITE_ONLY = True` says that `observe` only sets single
    values and calls `write_bits`, so that it can write uint8 directly. `ALWAYS_WRITTEN` is the
    number of values at the start that it always sets, and that need no zeroing.
    If an observation can be cut short and still be whole, `shorter_sizes(options)` says where.
    `BY_SEAT` names the hidden fields that list the seats, so that `state(seat)` can turn them.
    """

    HIDDEN: Layout

    def layout(self, options: Any) -> Layout: ...

    def observe(self, state: State, seat: int, out: np.ndarray) -> None: ...

    def reveal(self, state: State, out: np.ndarray) -> None:
        """Write the fields of `HIDDEN`, which `state(seat)` adds to that seat's observation."""


class History(Protocol):
    """`history.py`: a game's moves so far. Optional: `core/history.py` serves without it.

    The functions from `begin` on are compiled. So is the optional
    `recall(state, log, seat, first, text)`, which takes the place of a replay. Into the zeroed
    state `first` it writes what `notation.write` reads of the game's start. Into `text` it writes a
    line feed and `MOVER: MOVE` for each move as the seat saw it. It returns the text's length.
    """

    NEEDED_IN_BATCHES: bool  # by `resample` or `observe`

    def log_size(self, ruleset: "Ruleset") -> int:
        """An even number of words."""

    def begin(self, state: State, log: np.ndarray) -> None: ...

    def play(self, rules: Rules, state: State, action: int, log: np.ndarray) -> None:
        """Make a legal move, and note it."""

    def resample(self, rules: Rules, state: State, seat: int, log: np.ndarray, hides: bool) -> None:
        """Deal again all that `seat` has not seen, in the past as well."""

    def observed(self, state: State) -> int:
        """How many values at the end of an observation `observe` sets."""

    def observe(self, state: State, seat: int, log: np.ndarray, out: np.ndarray) -> None: ...


class Notation(Protocol):
    """`notation.py`: positions, move names and text, in plain Python.

    If a position's keys depend on the options, `keys(options)` gives them in place of `KEYS`.
    If a move's name tells a secret, `move_seen_by_others(name)` gives what the other seats learn.
    """

    KEYS: tuple[str, ...]

    def read(self, position: Mapping[str, Any], options: Any, state: State) -> None:
        """Check a position that has `KEYS`, and write it into a freshly configured state."""

    def write(self, state: State, options: Any) -> Position: ...

    def move_name(self, state: State, options: Any, action: int) -> str: ...

    def seen_by(self, position: Position, seat: int) -> Position:
        """The position with `?` for all that `seat` may not see."""

    def text(self, view: Position, options: Any) -> str: ...


class Symmetry(Protocol):
    """`symmetry.py`: what `town_envs.symmetric` does to observations. Optional, and compiled."""

    def apply(
        self,
        options: State,
        key: np.uint64,
        given: np.ndarray,
        out: np.ndarray,
        actions: np.ndarray,
    ) -> None:
        """Draw a symmetry from `key` with `core.permutations`, and apply it to one row.

        `given` is an observation, one of its `shorter_sizes`, or a state. `out` comes as a copy of
        it, and `actions` as the map that changes no action. `options` is a state with no game yet.
        """


class Transcript(Protocol):
    """`transcript.py`: a game's draws as chance nodes, for OpenSpiel. Optional, and plain Python.

    The rules must then draw only by `draw_from` and `draw_among`. A solo game gives `BEST_SCORE`.
    """

    OUTCOMES: int  # all are below this

    def outcome_name(self, options: Any, earlier: int, outcome: int) -> str:
        """`earlier` is the number of draws that this deal or move has made already."""

    def transcript(self, states: Any, row: int) -> list[int]:
        """The outcomes and actions that lead to a game, in order, if it began with a deal."""

    def memory_size(self, ruleset: "Ruleset") -> int:
        """The most numbers that `memory` can give."""

    def memory(self, states: Any, row: int, seat: int) -> list[float]:
        """What a seat has seen and its observation no longer shows, as numbers from 0 to 1."""


class SearchStyle(NamedTuple):
    """A game's settings for `search`: `SEARCH` in its `tactics.py`, if the defaults won't do."""

    simulations: int = 1000  # the default budget
    head_start: float = 0.5  # the heuristic's favourite over the next, in summed rewards
    epsilon: float = 0.0  # how often a simulated move is random, to vary a game without chance
    score_margin_weight: float = 0.0  # what a point over the other seats adds to a simulated reward


class Tactics(Protocol):
    """`tactics.py`: the heuristic behind `greedy` and `search`. Optional, and compiled."""

    def rate_moves(self, state: State, actions: np.ndarray, ratings: np.ndarray) -> None:
        """Rate each legal action, higher being better, on what the seat to move may see."""


@dataclasses.dataclass(frozen=True)
class Game:
    """A game, found by the name of its package. Modules are imported when first needed."""

    name: str
    package: str
    version: int = 0

    def __reduce__(self) -> tuple[Any, ...]:
        """Leaves out the modules that it has cached."""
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
        """`options.Options`: a frozen dataclass that checks itself and has `num_players`."""
        return self.module("options").Options

    @cached_property
    def is_solo(self) -> bool:
        return bool(self.options_class.num_players == 1)

    @cached_property
    def information(self) -> Literal["solo", "imperfect", "perfect"]:
        """Whether it is played alone, and if not, whether anything is hidden."""
        return (
            "solo" if self.is_solo else "imperfect" if self.observation.HIDDEN.size else "perfect"
        )

    @cached_property
    def _default_ruleset(self) -> "Ruleset":
        """Calls such as `symmetric` name a game again and again, and checking options is slow."""
        return Ruleset(self, self.options_class())

    def has_module(self, name: str) -> bool:
        return _find(self.package, name) is not None

    def module(self, name: str) -> Any:
        return importlib.import_module(_find(self.package, name) or f"{self.package}.{name}")

    def ruleset(self, /, **options: Any) -> "Ruleset":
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
    """A game's module lies in its package, or in `ai` or `ui` below that."""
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
    """A game with its options settled."""

    game: Game
    options: Any

    def __reduce__(self) -> tuple[Any, ...]:
        """Leaves out the cached hash, which differs from process to process."""
        return Ruleset, (self.game, self.options)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.game, self.options))

    @property
    def num_players(self) -> int:
        return int(self.options.num_players)

    @cached_property
    def action_count(self) -> int:
        return self.game.rules.action_count(self.options)

    @cached_property
    def log_size(self) -> int:
        return self.game.history.log_size(self)

    @cached_property
    def layout(self) -> Layout:
        return self.game.observation.layout(self.options)

    @cached_property
    def observation_sizes(self) -> list[int]:
        """The observation's size, after those of its starts that a network may have learnt from."""
        shorter: list[int] = getattr(self.game.observation, "shorter_sizes", lambda _: [])(
            self.options
        )
        return [*shorter, self.layout.size]

    @property
    def position_size(self) -> int:
        """The size of the observation without its `history`, which a state alone cannot show."""
        return (
            self.layout["history"].start
            if self.game.history.NEEDED_IN_BATCHES and "history" in self.layout
            else self.layout.size
        )

    @cached_property
    def state_layout(self) -> Layout:
        return self.layout + self.game.observation.HIDDEN

    def option_values(self) -> dict[str, Any]:
        """Every option, ready for JSON."""
        values: dict[str, Any] = _with_lists(dataclasses.asdict(self.options))
        return values

    def changed(self, /, **options: Any) -> "Ruleset":
        return self.game.ruleset(**(self.option_values() | options))

    def __setstate__(self, saved: dict[str, Any]) -> None:
        """Without the cached layouts, which another release may have pickled in a model's zip."""
        vars(self).update(game=saved["game"], options=saved["options"])


def _with_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_lists(item) for key, item in value.items()}
    return [_with_lists(item) for item in value] if isinstance(value, tuple) else value


def store(options: object, **checked: object) -> None:
    """Put checked values in the place of the given ones, in a frozen `Options`."""
    for name, value in checked.items():
        object.__setattr__(options, name, value)
