"""Implements our games as OpenSpiel games. Importing this module registers them."""

import functools
import json
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from town_envs.api.single.base import ONLY_ROW
from town_envs.checks import InputError, require, shown
from town_envs.core.explicit_chance import DEAL, ExplicitGame
from town_envs.core.game import Game, Ruleset
from town_envs.core.information import information_state
from town_envs.core.rng import seed_key
from town_envs.core.state import NOBODY
from town_envs.core.states import IllegalMoveError, States
from town_envs.games import GAMES, find_game

pyspiel: Any = require("pyspiel", "openspiel", "town_envs.openspiel")

_CHANCE, _TERMINAL = int(pyspiel.PlayerId.CHANCE), int(pyspiel.PlayerId.TERMINAL)
_DEALING = "the deal is under way"


def _parameters(ruleset: Ruleset) -> dict[str, Any]:
    """Convert the options to OpenSpiel's parameters.

    A list becomes JSON with semicolons instead of commas, because commas separate the parameters in
    an OpenSpiel game string.
    """
    return {
        name: json.dumps(value, separators=(";", ":")) if isinstance(value, list) else value
        for name, value in ruleset.option_values().items()
    }


def _ruleset(game: Game, parameters: Mapping[str, Any]) -> Ruleset:
    options, defaults = dict(parameters), game.ruleset().option_values()
    if count := options.pop("players", 0):  # OpenSpiel's own games and examples use this name.
        if game.is_solo and count != 1:
            raise InputError(f"{game.name} is played alone, not by {count} players")
        if not game.is_solo:
            if options.get("num_players") not in (None, defaults["num_players"], count):
                raise InputError("the parameters players and num_players disagree")
            options["num_players"] = count
    for name, value in parameters.items():
        if isinstance(defaults.get(name), list):
            try:
                options[name] = json.loads(value.replace(";", ","))
            except ValueError:
                raise InputError(f"{name} must be a list in JSON, not {shown(value)}") from None
    return game.ruleset(**options)


def _game_type(game: Game) -> Any:
    kinds, counts = pyspiel.GameType, game.module("options").PLAYER_COUNTS
    return kinds(
        short_name=game.name,
        long_name=game.module("wording").TITLE,
        dynamics=kinds.Dynamics.SEQUENTIAL,
        chance_mode=kinds.ChanceMode.EXPLICIT_STOCHASTIC,
        information=kinds.Information.PERFECT_INFORMATION
        if game.information == "perfect"
        else kinds.Information.IMPERFECT_INFORMATION,
        utility=kinds.Utility.GENERAL_SUM if game.is_solo else kinds.Utility.ZERO_SUM,
        reward_model=kinds.RewardModel.REWARDS if game.is_solo else kinds.RewardModel.TERMINAL,
        max_num_players=max(counts),
        min_num_players=min(counts),
        provides_information_state_string=True,
        provides_information_state_tensor=True,
        provides_observation_string=True,
        provides_observation_tensor=True,
        parameter_specification=_parameters(game.ruleset()) | {"players": 0},  # 0 is "not given".
    )


class SpielGame(pyspiel.Game):
    ID: ClassVar[str]

    def __init__(self, parameters: Mapping[str, Any] | None = None) -> None:
        game = find_game(self.ID)
        self.ruleset = ruleset = _ruleset(game, parameters or {})
        self.first = ExplicitGame(ruleset)
        transcript = game.module("transcript")
        info = pyspiel.GameInfo(
            num_distinct_actions=ruleset.action_count,
            max_chance_outcomes=transcript.OUTCOMES,
            num_players=ruleset.num_players,
            min_utility=0 if game.is_solo else -1,
            max_utility=transcript.BEST_SCORE if game.is_solo else 1,
            utility_sum=None if game.is_solo else 0,
            max_game_length=ruleset.log_size,
        )
        given, defaults = _parameters(ruleset), _parameters(game.ruleset())
        changed = {name: value for name, value in given.items() if value != defaults[name]}
        super().__init__(_game_type(game), info, changed)

    def new_initial_state(self) -> "SpielState":
        return SpielState(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the game by its parameters. OpenSpiel's pickling loses the Python attributes."""
        return type(self), (self.get_parameters(),)

    def max_chance_nodes_in_history(self) -> int:
        return int(self.max_chance_outcomes() * self.max_game_length())

    def make_py_observer(self, kind: Any = None, parameters: Any = None) -> "Observer | None":
        """Return an observer of one seat's observation or information state.

        For any other kind of observer, such as a public one, the result is None.
        """
        if isinstance(kind, Mapping):  # OpenSpiel leaves the type out in some calls.
            kind, parameters = None, kind
        is_partial = kind is not None and not (
            kind.public_info and kind.private_info == pyspiel.PrivateInfoType.SINGLE_PLAYER
        )
        if parameters:
            raise InputError(f"an observer takes no parameters, not {shown(parameters)}")
        if is_partial:
            return None
        return Observer(self.ruleset, perfect_recall=kind is not None and kind.perfect_recall)

    def state_of(self, states: States) -> "SpielState":
        """Convert one of our games to an OpenSpiel state.

        The state has the history that leads to it, unless the game began at a loaded position.
        """
        state = SpielState(self)
        try:
            for action in states.game.module("transcript").transcript(states, 0):
                state.apply_action(action)
            if not state.is_chance_node() and state.game.states.position(0) == states.position(0):
                return state
        except IllegalMoveError:
            pass
        state = SpielState(self)
        state.game = ExplicitGame(self.ruleset, states)
        return state


class SpielState(pyspiel.State):
    def __init__(self, game: SpielGame) -> None:
        super().__init__(game)
        self.game = game.first.__deepcopy__({})

    def current_player(self) -> int:
        game = self.game
        if game.pending is not None:
            return _CHANCE
        return _TERMINAL if game.to_move == NOBODY else game.to_move

    def is_terminal(self) -> bool:
        return self.game.pending is None and self.game.to_move == NOBODY

    def chance_outcomes(self) -> list[tuple[int, float]]:
        outcomes = self.game.outcomes()
        return [(outcome, 1 / len(outcomes)) for outcome in outcomes]

    def rewards(self) -> list[float]:
        return list(self.game.rewards.tolist())

    def returns(self) -> list[float]:
        if self.game.pending == DEAL or not self.game.states.game.is_solo:
            return self.rewards()
        return list(self.game.states.results(ONLY_ROW).returns[0].tolist())

    def observation_tensor(self, player: int | None = None) -> list[float]:
        """Return a seat's observation.

        This override exists because OpenSpiel's own tensor methods are slow: each call starts a new
        game to find the tensor's shape.
        """
        seat = self.current_player() if player is None else player
        values: list[float] = self.game.observation(seat).tolist()
        return values

    def information_state_tensor(self, player: int | None = None) -> list[float]:
        observer = Observer(self.game.states.ruleset, perfect_recall=True)
        observer.set_from(self, self.current_player() if player is None else player)
        values: list[float] = observer.tensor.tolist()
        return values

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> "SpielState":
        if self.game.pending is not None:
            raise InputError("a chance node cannot be resampled: apply its outcome first")
        if self.game.states.game.information == "perfect":
            return self.clone()
        world, key = self.game.states.copy(), seed_key(int(sampler() * 2**53), "resample")
        world.resample(ONLY_ROW, np.array([key]), np.array([player]))
        return self.get_game().state_of(world)

    def _legal_actions(self, player: int) -> list[int]:
        return self.game.states.legal_actions(0)

    def _apply_action(self, action: int) -> None:
        self.game.apply(action)

    def _action_to_string(self, player: int, action: int) -> str:
        game, ruleset = self.game, self.game.states.ruleset
        if player == _CHANCE and action in game.outcomes():
            name = ruleset.game.module("transcript").outcome_name
            return str(name(ruleset.options, len(game.drawn), action))
        if player == self.current_player() and action in self.legal_actions():
            return game.states.action_name(0, action)
        return f"action {action}"  # A move has a name only where it is legal.

    def __str__(self) -> str:
        game, ruleset = self.game, self.game.states.ruleset
        if game.pending == DEAL:
            return f"{_DEALING}, and has drawn {list(game.drawn)}"
        text = ruleset.game.notation.text(game.states.position(0), ruleset.options)
        if game.pending is None:
            return text
        return f"{text}\n{game.states.action_name(0, game.pending)} has drawn {list(game.drawn)}"


class Observer:
    """An OpenSpiel observer. At a chance node it shows the position before the pending move."""

    def __init__(self, ruleset: Ruleset, *, perfect_recall: bool) -> None:
        self._ruleset, self._perfect_recall = ruleset, perfect_recall
        self._transcript, size = ruleset.game.module("transcript"), ruleset.layout.size
        memory_size = self._transcript.memory_size(ruleset) if perfect_recall else 0
        self.tensor = np.zeros(size + memory_size, np.float32)
        self.dict = {"observation": self.tensor[:size]}
        if perfect_recall:
            self.dict["memory"] = self.tensor[size:]

    def set_from(self, state: SpielState, player: int) -> None:
        states, self.tensor[:] = state.game.states, 0
        if state.game.pending != DEAL:
            self.dict["observation"][:] = state.game.observation(player)
            if self._perfect_recall:
                memory = self._transcript.memory(states, 0, player)
                self.dict["memory"][: len(memory)] = memory

    def string_from(self, state: SpielState, player: int) -> str:
        states, notation = state.game.states, self._ruleset.game.notation
        if state.game.pending == DEAL:
            return _DEALING
        if self._perfect_recall:
            return information_state(states, 0, player)
        view = notation.seen_by(states.position(0), player)
        return f"seat {player} sees\n{notation.text(view, self._ruleset.options)}"


@functools.cache
def loaded_game(ruleset: Ruleset) -> Any:
    if ruleset.game not in _REGISTERED:
        raise InputError(f"{ruleset.game.id} is not registered with OpenSpiel")
    return pyspiel.load_game(ruleset.game.name, _parameters(ruleset))


def _register(game: Game) -> None:
    # Pickle looks up a class by its name in this module, so the class must be a global.
    name = game.gymnasium_id.partition("-")[0]
    globals()[name] = type(name, (SpielGame,), {"ID": game.id, "__module__": __name__})
    pyspiel.register_game(_game_type(game), globals()[name])


_REGISTERED = [game for game in GAMES if game.has_module("transcript")]
for _game in _REGISTERED:
    _register(_game)
