"""One person's game at the table. All that it returns is fit for that person's seat."""

import threading
from collections.abc import Container, Mapping
from typing import Any

import numpy as np

from town_envs.agents import BatchedAgent
from town_envs.api.aec import AECGame
from town_envs.api.one_seat import SoloEnv
from town_envs.api.single import ONLY_ROW
from town_envs.core.chance import derive_keys
from town_envs.core.checks import listed, one_of, shown, whole_number, with_keys
from town_envs.core.states import States
from town_envs.pictures import scenes
from town_envs.play.frames import frame
from town_envs.play.menu import Menu
from town_envs.records import GameSoFar

LONGEST_NAME = 40
HINTS = 3


class StaleRequestError(Exception):
    """A request that was meant for another moment of the game."""


class Sitting:
    """Callers hold `lock`. A request names its `turn`: the number of moves that it has seen."""

    def __init__(self, menu: Menu, setup: object, key: np.uint64) -> None:
        fields = with_keys("a new game", setup, ("game", "players", "seat", "opponents", "name"))
        self.setup: Mapping[str, Any] = fields
        self.lock = threading.Lock()
        self.ruleset = menu.ruleset(fields["game"], fields["players"])
        others = self.ruleset.num_players - 1
        self.seat = whole_number("seat", fields["seat"], 0, others)
        self._menu = menu
        self._agents: dict[str, BatchedAgent] = {}
        self._names = list(listed("opponents", fields["opponents"], others, others))
        self._players = [menu.recorded_name(label, self._agent(label)) for label in self._names]
        name = _checked_name(fields["name"])
        self._names.insert(self.seat, name or "You")
        self._players.insert(self.seat, name or "human")
        deal_key, self._agent_key = derive_keys(key, np.arange(2))
        self._start = States(self.ruleset, 1)
        self._start.deal(ONLY_ROW, np.array([deal_key]))
        self._game = GameSoFar.starting_at(self._start)

    @property
    def is_over(self) -> bool:
        return self._game.to_move is None

    def shown(self) -> dict[str, Any]:
        game = self._game
        now = frame(game.record(self._players), len(game.moves), self.seat, self._names)
        choices = self._choices(now["spots"]) if game.to_move == self.seat else []
        return now | {
            "setup": self.setup,
            "to_move": game.to_move,
            "agents": self._menu.agents(self.ruleset),
            "choices": choices,
            "prompts": self._prompts(choices),
        }

    def move(self, turn: object, move: str) -> dict[str, Any]:
        self._expect(turn, own_turn=True)
        self._game.play(move)
        return self.shown()

    def advance(self, turn: object) -> dict[str, Any]:
        """Let the opponent whose turn it is make one move."""
        label = self._names[self._expect(turn, own_turn=False)]
        self._let_move(self._agent(label), self._game)
        return self.shown()

    def hint(self, turn: object, agent: object) -> dict[str, Any]:
        self._expect(turn, own_turn=True)
        adviser, ruleset, states = self._agent(agent), self.ruleset, self._game.states
        key = self._keys(self._game)[0]
        solo = ruleset.game.is_solo
        env = SoloEnv(ruleset) if solo else AECGame(ruleset.game, **ruleset.option_values())
        adviser.reset(int(key))
        best = adviser.preferences(env.holding(states, 0, key))[:HINTS]
        return {"moves": [states.action_name(0, action) for action in best]}

    def rival(self, agent: object) -> dict[str, Any]:
        """The end of an agent's solo game on the same deal."""
        if not (self.ruleset.game.is_solo and self.is_over):
            raise ValueError("an agent plays the same deal only after a solo game")
        player, game = self._agent(agent), GameSoFar.starting_at(self._start)
        while game.to_move is not None:
            self._let_move(player, game)
        record = game.record([str(agent)])
        return frame(record, len(record.moves), 0, record.players)

    def record(self) -> str:
        if not self.is_over:
            raise ValueError("a record shows what is hidden, so it waits for the end of the game")
        return self._game.record(self._players).to_json()

    def _expect(self, turn: object, *, own_turn: bool) -> int:
        seat, is_current = (
            self._game.to_move,
            whole_number("turn", turn, 0) == len(self._game.moves),
        )
        if seat is None or not is_current or (seat == self.seat) != own_turn:
            raise StaleRequestError
        return seat

    def _agent(self, label: object) -> BatchedAgent:
        name = one_of("an agent", label, self._menu.agents(self.ruleset))
        if name not in self._agents:
            self._agents[name] = self._menu.agent(name, self.ruleset)
        return self._agents[name]

    def _keys(self, game: GameSoFar) -> np.ndarray:
        return derive_keys(self._agent_key, np.array([len(game.moves)]))

    def _let_move(self, agent: BatchedAgent, game: GameSoFar) -> None:
        action = agent.choose(game.states, ONLY_ROW, self._keys(game))[0]
        game.play(game.states.action_name(0, action))

    def _choices(self, spots: Container[str]) -> list[dict[str, Any]]:
        """Each legal move with its clicks, and the spots that it would change."""
        ruleset, before = self.ruleset, self._game.positions[-1]
        guide, view = scenes.guide_of(ruleset.game), scenes.view_of(ruleset, before, self.seat)
        moves = self._game.states.legal_moves(0)
        # Moves are tried on resampled copies, so that a preview cannot foretell a draw.
        rows = np.arange(len(moves))
        trials = self._game.states.copies(np.zeros_like(rows))
        trials.resample(rows, np.zeros(len(rows), np.uint64))
        trials.play(rows, np.array(list(moves)))
        choices = []
        for row, move in enumerate(moves.values()):
            changed = scenes.report(ruleset, before, move, trials.position(row), self.seat).marks
            label, ways = guide.choice(view, ruleset.options, move)
            marks = [mark for mark in changed if mark in spots]
            choices.append({"move": move, "label": label, "ways": ways, "marks": marks})
        return choices

    def _prompts(self, choices: list[dict[str, Any]]) -> dict[str, str]:
        """What to say after each unfinished series of clicks, joined by `|`."""
        within_reach: dict[tuple[str, ...], list[str]] = {}
        for choice in choices:
            for way in choice["ways"]:
                for length in range(len(way)):
                    within_reach.setdefault(way[:length], []).append(choice["move"])
        guide = scenes.guide_of(self.ruleset.game)
        view = scenes.view_of(self.ruleset, self._game.positions[-1], self.seat)
        return {
            "|".join(clicked): guide.prompt(view, self.ruleset.options, clicked, moves)
            for clicked, moves in within_reach.items()
        }


def _checked_name(name: object) -> str:
    if not isinstance(name, str) or len(name) > LONGEST_NAME:
        raise ValueError(f"a name is text of at most {LONGEST_NAME} characters, not {shown(name)}")
    return name.strip()
