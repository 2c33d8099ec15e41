"""Registers the games with Gymnasium and PettingZoo, and makes the Gymnasium environments."""

import re
from typing import Any

import gymnasium
import pettingzoo

from town_envs.agents.base import BatchedAgent
from town_envs.agents.registry import as_opponents, opponents_for
from town_envs.api.opponents.seating import Seating
from town_envs.api.single.gymnasium_env import OneSeatEnv, SoloEnv
from town_envs.api.vector.gymnasium_vector import VectorGames
from town_envs.checks import InputError, flag, shown, whole_number
from town_envs.core.game import Game, Ruleset
from town_envs.core.observing import FLOAT32, checked_dtype
from town_envs.core.states import States, check_fits
from town_envs.games import GAMES, find_game

_REQUIRED_MODULES = ("options", "rules", "observation", "notation")
_BATCH_SETTINGS = ("render_mode", "spectator", "max_episode_steps", "dtype")


def register_game(name: str, package: str, version: int = 0) -> None:
    """Register a game of your own, so that every interface accepts its name.

    The name then works in this process and in its worker processes. The game also gets a Gymnasium
    id, such as `Nim-v0` for the name `nim`. Registering the same game a second time has no effect.

    Args:
        name: The game's name. It must start with a lower-case letter, and may contain lower-case
            letters, digits and underscores.
        package: The import name of the package that holds the game. In the package's own
            `__init__.py`, pass `__name__`. The package must have the modules `options`, `rules`,
            `observation` and `notation`.
        version: The version number in the game's id, such as the 0 in `nim-v0`.

    Raises:
        ValueError: If the name is not valid, if a different game already has the same id, or if the
            package lacks a required module.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise InputError(
            f"a game's name must be lower-case letters, digits and _, not {shown(name)}"
        )
    game = Game(name, package, whole_number("version", version, 0))
    if game in GAMES:
        return
    for known in GAMES:
        if known.id.replace("_", "") == game.id.replace("_", ""):
            raise InputError(f"another game is already registered as {known.id}")
    if missing := [f"{part}.py" for part in _REQUIRED_MODULES if not game.has_module(part)]:
        raise InputError(f"the package {package} lacks {', '.join(missing)}")
    GAMES.append(game)
    announce(game, by_id=False)


def announce(game: Game, *, by_id: bool = True) -> None:
    """Register the game with Gymnasium and, unless it is a solo game, with PettingZoo."""
    # A new worker process knows only the ids of the built-in games. A game that a user added is
    # therefore passed as a `Game` object, which any process can unpickle.
    kwargs = {"game": game.id if by_id else game}
    gymnasium.register(
        game.gymnasium_id,
        entry_point=f"{__name__}:make_env",
        vector_entry_point=f"{__name__}:make_vector_env",
        kwargs=kwargs,
    )
    if not game.is_solo and hasattr(pettingzoo, "register"):
        entry_point = "town_envs:AECGame"
        pettingzoo.register("aec", f"town_envs/{game.id}", entry_point, kwargs=kwargs)


def make_env(
    game: str | Game,
    *,
    opponent: object = None,
    seat: int | None = None,
    render_mode: str | None = None,
    spectator: bool = False,
    on_illegal: str = "end",
    copy: bool = True,
    **options: Any,
) -> SoloEnv:
    """Make the environment that `gymnasium.make` returns.

    `SoloEnv` and `OneSeatEnv` describe the arguments.
    """
    ruleset = find_game(game).ruleset(**options)
    opponents = _opponents(ruleset, opponent, seat)
    settings: dict[str, Any] = {
        "render_mode": render_mode,
        "spectator": spectator,
        "on_illegal": on_illegal,
        "copy": copy,
    }
    if ruleset.game.is_solo:
        return SoloEnv(ruleset, **settings)
    return OneSeatEnv(ruleset, opponents, seat, **settings)


# gymnasium.make reads this to see which render modes it may ask for.
make_env.metadata = SoloEnv.metadata  # type: ignore[attr-defined]


def make_vector_env(
    game: str | Game,
    num_envs: int = 1,
    *,
    on_illegal: str = "end",
    **settings: Any,
) -> VectorGames:
    """Make the vector environment that `gymnasium.make_vec` returns.

    `VectorGames` describes the arguments.
    """
    batch_settings, game_settings = split_settings(settings)
    return VectorGames(make_seating(game, num_envs, **game_settings), on_illegal, **batch_settings)


def split_settings(settings: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split a vector environment's settings between `SeatedBatch` and `make_seating`."""
    batch_settings = {name: settings[name] for name in _BATCH_SETTINGS if name in settings}
    rest = {name: value for name, value in settings.items() if name not in batch_settings}
    # These two settings are accepted only because `gymnasium.make` accepts them. A vector
    # environment has no checker, and it writes each step straight into new arrays.
    rest.pop("disable_env_checker", None)
    flag("copy", rest.pop("copy", True))
    return batch_settings, rest | {"dtype": settings.get("dtype", FLOAT32)}


def make_seating(
    game: str | Game,
    num_envs: int,
    *,
    opponent: object = None,
    seat: int | None = None,
    dtype: Any = FLOAT32,
    **options: Any,
) -> Seating:
    ruleset = find_game(game).ruleset(**options)
    count = whole_number("num_envs", num_envs, 1)
    check_fits(ruleset, count, steps_held=4, itemsize=checked_dtype(dtype, ruleset).itemsize)
    opponents = _opponents(ruleset, opponent, seat)
    lean = not any(agent.reads_moves for agent in opponents)
    return Seating(States(ruleset, count, lean=lean), opponents, seat)


def _opponents(ruleset: Ruleset, opponent: object, seat: int | None) -> list[BatchedAgent]:
    if ruleset.game.is_solo and seat not in (None, 0):
        raise InputError(f"{ruleset.game.name} is a solo game: it takes no seat")
    return opponents_for(as_opponents(opponent), ruleset, default="random")
