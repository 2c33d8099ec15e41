"""The menu of the browser game: the games, their numbers of players, and the agents for each."""

import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from town_envs.agents import BatchedAgent, make_agent
from town_envs.agents.registry import offered
from town_envs.api.single.base import ONLY_ROW
from town_envs.checks import InputError, one_of, whole_number
from town_envs.core.game import Game, Ruleset
from town_envs.core.outcome import MAX_SEATS
from town_envs.core.rng import seed_key
from town_envs.core.states import States
from town_envs.games import GAMES
from town_envs.pictures import scenes
from town_envs.play.agents import LoadedAgent

Resolver: TypeAlias = Callable[[str, Ruleset], BatchedAgent]
Rulesets: TypeAlias = Mapping[int, Ruleset]

_MOVES_ON_A_COVER = 24


class Menu:
    """What the page can choose from. The page names an agent by its label, so it can load no other.

    Args:
        resolve: Makes an agent from a name and a ruleset.
        players: Extra agents, as a mapping from a label to a name that `resolve` takes.
        variants: Games with other options than the defaults. Each key is a note that the menu shows
            after the game's title.
        recommended: A game's recommended rules for each number of players.
    """

    def __init__(
        self,
        resolve: Resolver = lambda name, _: make_agent(name),
        players: Mapping[str, str] | None = None,
        variants: Mapping[str, Ruleset] | None = None,
        recommended: Rulesets | None = None,
    ) -> None:
        self._resolve = resolve
        self.registered = offered()
        self._agents = {name: name for name in self.registered} | dict(players or {})
        self._locks = {label: threading.Lock() for label in self._agents}
        self._games = {
            game.id: (_by_player_count(game.ruleset()), "") for game in GAMES if is_shown(game)
        }
        for note, ruleset in (variants or {}).items():
            known = [*self.rulesets(), *(recommended or {}).values()]
            if is_shown(ruleset.game) and ruleset not in known:
                self._games[f"{ruleset.game.id}-{len(self._games)}"] = (
                    _by_player_count(ruleset),
                    note,
                )
        if recommended:
            name = f"{_smallest(recommended).game.id}-recommended"
            self._games[name] = dict(sorted(recommended.items())), "recommended rules"
        self._offered: dict[Ruleset, list[str]] = {}
        self._lock = threading.Lock()

    def listing(self) -> list[dict[str, Any]]:
        listing = []
        for name, (rulesets, _) in self._games.items():
            wording = scenes.wording_of(_smallest(rulesets).game)
            listing.append(
                {
                    "id": name,
                    "title": self.title(name),
                    "summary": wording.SUMMARY,
                    "agents": {count: self.agents(ruleset) for count, ruleset in rulesets.items()},
                    "about": self.about(),
                    "changes": {
                        count: scenes.changes(ruleset) for count, ruleset in rulesets.items()
                    },
                }
            )
        return listing

    def title(self, game: str) -> str:
        rulesets, note = self._games[game]
        return scenes.wording_of(_smallest(rulesets).game).TITLE + f" ({note})" * bool(note)

    def about(self) -> dict[str, str]:
        """Describe each agent. The built-in agents come first, starting with the weakest."""
        return {
            label: self.registered.get(label, "named on the command line") for label in self._agents
        }

    def rulesets(self) -> list[Ruleset]:
        return [ruleset for rulesets, _ in self._games.values() for ruleset in rulesets.values()]

    def ruleset(self, game: object, players: object) -> Ruleset:
        rulesets = self._by_player_count(game)
        count = whole_number("players", players, min(rulesets), max(rulesets))
        return rulesets[int(one_of("players", str(count), [str(each) for each in rulesets]))]

    def agents(self, ruleset: Ruleset) -> list[str]:
        with self._lock:
            if ruleset not in self._offered:
                labels = [label for label in self._agents if self._load(label, ruleset)]
                self._offered[ruleset] = labels
            return self._offered[ruleset]

    def loaded_agent(self, label: object, ruleset: Ruleset) -> LoadedAgent:
        name = one_of("an agent", label, self.agents(ruleset))
        if (agent := self._load(name, ruleset)) is None:
            raise InputError(f"{name} can no longer be loaded")
        return LoadedAgent(name, agent, self._locks[name])

    def recorded_name(self, loaded_agent: LoadedAgent) -> str:
        """Return the name for a game record: a built-in agent's pinned name, or else the label.

        A checkpoint's own name is not used, because it would reveal a file path.
        """
        return (
            loaded_agent.agent.name
            if self._agents[loaded_agent.label] == loaded_agent.label
            else loaded_agent.label
        )

    def cover(self, game: object) -> str:
        """Return an SVG picture of a sample game in progress."""
        ruleset = _smallest(self._by_player_count(game))
        states, keys = States(ruleset, 1), np.array([seed_key(0, "cover")])
        states.deal(ONLY_ROW, keys)
        for _ in range(_MOVES_ON_A_COVER):
            if len(states.unfinished()):
                states.play(ONLY_ROW, make_agent("greedy").step(states, ONLY_ROW, keys))
        return scenes.picture(ruleset, states.position(0), 0).svg()

    def _by_player_count(self, game: object) -> Rulesets:
        return self._games[one_of("game", game, self._games)][0]

    def _load(self, label: str, ruleset: Ruleset) -> BatchedAgent | None:
        try:
            agent = self._resolve(self._agents[label], ruleset)
            agent.check(ruleset)
        except (ValueError, OSError, ImportError):
            return None
        return agent


def is_shown(game: Game) -> bool:
    return game.has_module("drawing") and game.has_module("wording")


def _smallest(rulesets: Rulesets) -> Ruleset:
    return rulesets[min(rulesets)]


def _by_player_count(base: Ruleset) -> Rulesets:
    """Return a copy of `base` for each number of players that its options allow."""
    rulesets = {base.num_players: base}
    for count in range(2, MAX_SEATS + 1):
        try:
            rulesets[count] = base.changed(num_players=count)
        except ValueError:
            continue
    return dict(sorted(rulesets.items()))
