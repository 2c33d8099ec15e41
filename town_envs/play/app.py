"""The web application of `town play`."""

import secrets
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.responses import Response

from town_envs.checks import one_of, with_keys
from town_envs.core.rng import derive_keys, seed_key
from town_envs.play.menu import Menu
from town_envs.play.running_game import RunningGame, StaleRequestError
from town_envs.play.server import answer, application, route

MAX_GAMES = 64

_REQUESTS: dict[str, tuple[Callable[..., dict[str, Any]], tuple[str, ...]]] = {
    "move": (RunningGame.move, ("turn", "move")),
    "advance": (RunningGame.advance, ("turn",)),
    "hint": (RunningGame.hint, ("turn", "agent")),
    "same_deal": (RunningGame.same_deal, ("agent",)),
    "frame": (RunningGame.look_back, ("turn", "seat")),
    "review": (RunningGame.review, ("agent", "seat")),
}


class GameApp:
    """Holds the open games and answers the page's requests.

    `_games` is ordered from the least to the most recently used. If a seed is given, every run of
    the server deals the same series of games.
    """

    def __init__(self, menu: Menu, seed: int | None = None) -> None:
        self._menu = menu
        self._key, self._dealt = seed_key(seed, "table"), 0
        self._games: dict[str, RunningGame] = {}
        self._lock = threading.Lock()

    def app(self) -> Starlette:
        routes = [
            route("GET", "/api/menu", lambda: answer(self._menu.listing())),
            route("GET", "/api/covers/{game}", self._cover),
            route("POST", "/api/games", self._open),
            route("GET", "/api/games/{name}", self._show),
            route("GET", "/api/games/{name}/record", self._record),
            route("POST", "/api/games/{name}/{request}", self._act),
        ]
        return application("game.html", routes)

    def _cover(self, game: str) -> Response:
        return Response(self._menu.cover(game), media_type="image/svg+xml")

    def _open(self, body: object) -> Response:
        name = secrets.token_hex(8)
        with self._lock:
            key = derive_keys(self._key, np.array([self._dealt]))[0]
            self._dealt += 1
        running = RunningGame(self._menu, body, key)
        shown = running.shown()
        with self._lock:
            if len(self._games) >= MAX_GAMES:
                finished = [known for known, game in self._games.items() if game.is_over]
                del self._games[next(iter(finished or self._games))]
            self._games[name] = running
        return answer(shown | {"id": name})

    def _show(self, name: str) -> Response:
        return answer(self._find(name).shown())

    def _record(self, name: str) -> Response:
        running = self._find(name)
        saved_as = f'attachment; filename="{running.ruleset.game.name}-{name[:6]}.json"'
        headers = {"content-disposition": saved_as}
        return Response(running.record(), headers=headers, media_type="application/json")

    def _act(self, name: str, request: str, body: object) -> Response:
        running = self._find(name)
        method, keys = _REQUESTS[one_of("a request", request, _REQUESTS)]
        try:
            return answer(method(running, **with_keys(request, body, keys)))
        except StaleRequestError:
            return answer(running.shown() | {"stale": True})

    def _find(self, name: str) -> RunningGame:
        with self._lock:
            if name not in self._games:
                raise HTTPException(404, "that game is no longer open")
            running = self._games[name] = self._games.pop(name)
            return running
