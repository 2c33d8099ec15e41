"""The ids that Gymnasium and PettingZoo know our games by, and what those ids make."""

from typing import Any

import gymnasium
import pettingzoo

from town_envs.agents import as_agent
from town_envs.api.one_seat import OneSeatEnv, SoloEnv
from town_envs.api.rendering import RENDER_MODES
from town_envs.api.seating import Seating
from town_envs.api.vector import VectorGames
from town_envs.core.checks import one_of, whole_number
from town_envs.core.game import Game, Ruleset
from town_envs.core.memory import check_fits
from town_envs.core.states import States
from town_envs.games import GAMES, find_game


def register_game(name: str, package: str, version: int = 0) -> None:
    """Add the game in an importable package to every interface, under `name`."""
    game = Game(name, package, version)
    if game in GAMES:
        return
    if any(known.id == game.id for known in GAMES):
        raise ValueError(f"another game is already registered as {game.id}")
    announce(game)
    GAMES.append(game)


def announce(game: Game) -> None:
    gymnasium.register(
        game.gymnasium_id,
        entry_point=f"{__name__}:make_env",
        vector_entry_point=f"{__name__}:make_vector_env",
        kwargs={"game": game.id},
    )
    if not game.is_solo and hasattr(pettingzoo, "register"):
        entry_point = "town_envs.api.aec:AECGame"
        pettingzoo.register("aec", f"town_envs/{game.id}", entry_point, kwargs={"game": game.id})


def make_env(
    game: str,
    *,
    opponent: object = None,
    seat: int | None = None,
    render_mode: str | None = None,
    spectator: bool = False,
    on_illegal: str = "end",
    **options: Any,
) -> SoloEnv:
    ruleset = find_game(game).ruleset(**options)
    player = _opponent(ruleset, opponent, seat)
    settings: dict[str, Any] = {
        "render_mode": render_mode,
        "spectator": spectator,
        "on_illegal": on_illegal,
    }
    if ruleset.game.is_solo:
        return SoloEnv(ruleset, **settings)
    return OneSeatEnv(ruleset, player, seat, **settings)


# gymnasium.make reads this to see which render modes it may ask for.
make_env.metadata = SoloEnv.metadata  # type: ignore[attr-defined]


def make_vector_env(
    game: str,
    num_envs: int = 1,
    *,
    on_illegal: str = "end",
    render_mode: str | None = None,
    **settings: Any,
) -> VectorGames:
    if render_mode is not None:
        one_of("render_mode", render_mode, RENDER_MODES)
    return VectorGames(make_seating(game, num_envs, **settings), on_illegal)


def make_seating(
    game: str, num_envs: int, *, opponent: object = None, seat: int | None = None, **options: Any
) -> Seating:
    ruleset = find_game(game).ruleset(**options)
    count = whole_number("num_envs", num_envs, 1)
    check_fits(ruleset, count, steps_held=4)
    return Seating(States(ruleset, count), _opponent(ruleset, opponent, seat), seat)


def _opponent(ruleset: Ruleset, opponent: object, seat: int | None) -> Any:
    if ruleset.game.is_solo and (opponent is not None or seat not in (None, 0)):
        raise ValueError(f"{ruleset.game.name} is a solo game: it takes no opponent and no seat")
    player = as_agent("random" if opponent is None else opponent)
    player.check(ruleset)
    return player
