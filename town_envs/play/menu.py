"""What the table offers: games, their player counts, and the agents that can play each."""

import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from town_envs.agents import LADDER, BatchedAgent, GreedyAgent
from town_envs.api.single import ONLY_ROW
from town_envs.core.chance import seed_key
from town_envs.core.checks import one_of, whole_number
from town_envs.core.game import Game, Ruleset
from town_envs.core.outcome import MOST_SEATS
from town_envs.core.states import States
from town_envs.games import GAMES
from town_envs.pictures import scenes

Resolver: TypeAlias = Callable[[str, Ruleset], BatchedAgent]

SHIPPED = ("ppo", "expert")
_MOVES_ON_A_COVER = 24


class Menu:
    """The page knows an agent only by its label here, and cannot ask for any other.

    `checkpoints` maps labels to what `resolve` takes. `variants` are games with other options than
    the defaults, by a note that tells them apart.
    """

    def __init__(
        self,
        resolve: Resolver,
        checkpoints: Mapping[str, str] | None = None,
        variants: Mapping[str, Ruleset] | None = None,
    ) -> None:
        self._resolve = resolve
        self._agents = {name: name for name in (*LADDER, *SHIPPED)} | dict(checkpoints or {})
        self._games = {game.id: (game.ruleset(), "") for game in GAMES if _is_playable(game)}
        for note, ruleset in (variants or {}).items():
            listed = [known for base, _ in self._games.values() for known in _tables(base).values()]
            if _is_playable(ruleset.game) and ruleset not in listed:
                self._games[f"{ruleset.game.id}-{len(self._games)}"] = ruleset, f" ({note})"
        self._offered: dict[Ruleset, list[str]] = {}
        self._lock = threading.Lock()

    def listing(self) -> list[dict[str, Any]]:
        return [
            {
                "id": name,
                "title": scenes.guide_of(base.game).TITLE + note,
                "summary": scenes.guide_of(base.game).SUMMARY,
                "agents": {count: self.agents(table) for count, table in _tables(base).items()},
            }
            for name, (base, note) in self._games.items()
        ]

    def ruleset(self, game: object, players: object) -> Ruleset:
        tables = _tables(self._base(game))
        return tables[whole_number("players", players, min(tables), max(tables))]

    def agents(self, ruleset: Ruleset) -> list[str]:
        with self._lock:
            if ruleset not in self._offered:
                labels = [label for label in self._agents if self._load(label, ruleset)]
                self._offered[ruleset] = labels
            return self._offered[ruleset]

    def agent(self, label: object, ruleset: Ruleset) -> BatchedAgent:
        agent = self._load(one_of("an agent", label, self.agents(ruleset)), ruleset)
        if agent is None:
            raise ValueError(f"{label} can no longer be loaded")
        return agent

    def recorded_name(self, label: str, agent: BatchedAgent) -> str:
        """The pinned name of a built-in agent. A checkpoint's own would give away its path."""
        return agent.name if self._agents[label] == label else label

    def cover(self, game: object) -> str:
        """A picture of a sample game in full swing."""
        ruleset = self._base(game)
        states, keys = States(ruleset, 1), np.array([seed_key(0, "cover")])
        states.deal(ONLY_ROW, keys)
        for _ in range(_MOVES_ON_A_COVER):
            if len(states.unfinished()):
                states.play(ONLY_ROW, GreedyAgent().choose(states, ONLY_ROW, keys))
        return scenes.picture(ruleset, states.position(0), 0).svg()

    def _base(self, game: object) -> Ruleset:
        return self._games[one_of("game", game, self._games)][0]

    def _load(self, label: str, ruleset: Ruleset) -> BatchedAgent | None:
        try:
            agent = self._resolve(self._agents[label], ruleset)
            agent.check(ruleset)
        except (ValueError, OSError, ImportError):
            return None
        return agent


def _is_playable(game: Game) -> bool:
    return game.has_module("drawing") and game.has_module("guide")


def _tables(base: Ruleset) -> dict[int, Ruleset]:
    """`base` for each number of players that its options accept."""
    tables = {base.num_players: base}
    for count in range(2, MOST_SEATS + 1):
        try:
            tables[count] = base.changed(num_players=count)
        except ValueError:
            continue
    return dict(sorted(tables.items()))
