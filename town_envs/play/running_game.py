"""One person's game in the browser.

Nothing that it returns reveals what that person may not see.
"""

import contextlib
import threading
from collections.abc import Container, Mapping
from typing import Any

import numpy as np

from town_envs.api.single.base import ONLY_ROW
from town_envs.checks import InputError, listed, one_of, shown, whole_number, with_keys
from town_envs.core.rng import derive_keys
from town_envs.core.states import States
from town_envs.pictures import scenes
from town_envs.play.agents import ADVICE_KEY, AgentFailedError, SeatedAgent
from town_envs.play.frames import frame, moment
from town_envs.play.menu import Menu
from town_envs.play.review import Reviews
from town_envs.records import GameSoFar, Record

LONGEST_NAME = 40
HINTS = 3


class StaleRequestError(Exception):
    """The request was meant for another turn of the game."""


class RunningGame:
    """A game in progress. Each request gives its `turn`, the number of moves that it has seen.

    Agents never run while the game is locked, so a move or a page reload never waits for an agent.
    """

    def __init__(self, menu: Menu, setup: object, key: np.uint64) -> None:
        fields = with_keys("a new game", setup, ("game", "players", "seat", "opponents", "name"))
        self.setup: Mapping[str, Any] = fields
        self.ruleset = menu.ruleset(fields["game"], fields["players"])
        others = self.ruleset.num_players - 1
        self.seat = whole_number("seat", fields["seat"], 0, others)
        self._menu, self._lock = menu, threading.RLock()
        deal_key, self._agent_key = derive_keys(key, np.arange(2))
        self._start = States(self.ruleset, 1)
        self._start.deal(ONLY_ROW, np.array([deal_key]))
        self._game = GameSoFar.starting_at(self._start)
        self._actions: list[int] = []
        self._names = list(listed("opponents", fields["opponents"], others, others))
        seats = [seat for seat in range(others + 1) if seat != self.seat]
        self._opponents = dict(zip(seats, map(self._seated, self._names, seats), strict=True))
        self._recorded_names = [
            menu.recorded_name(each.loaded_agent) for each in self._opponents.values()
        ]
        name = _checked_name(fields["name"])
        self._names.insert(self.seat, name or "You")
        self._recorded_names.insert(self.seat, name or "human")
        self._advisers: dict[str, SeatedAgent] = {}
        self._reviews: Reviews | None = None

    @property
    def is_over(self) -> bool:
        return self._game.to_move is None

    def shown(self) -> dict[str, Any]:
        with self._lock:
            game = self._game
            now = frame(game.record(self._recorded_names), len(game.moves), self.seat, self._names)
            choices = self._choices(now["spots"]) if game.to_move == self.seat else []
            return now | {
                "title": self._menu.title(self.setup["game"]),
                "setup": self.setup,
                "to_move": game.to_move,
                "agents": self._menu.agents(self.ruleset),
                "about": self._menu.about(),
                "choices": choices,
                "prompts": self._prompts(choices),
            }

    def move(self, turn: object, move: object) -> dict[str, Any]:
        """Make the person's move.

        If the move was already made, the response was probably lost, so it is sent again.
        """
        with self._lock:
            number = whole_number("turn", turn, 0)
            earlier = self._game.moves[number : number + 1]
            if any((made.seat, made.name) == (self.seat, move) for made in earlier):
                return self.shown()
            _, actions = self._expect(turn, own_turn=True)
            action = self._game.states.action_id(0, move)
        return self._play(actions, action)

    def advance(self, turn: object) -> dict[str, Any]:
        """Let the opponent whose turn it is make one move."""
        seat, actions = self._expect(turn, own_turn=False)
        return self._play(actions, self._opponents[seat].top_k_actions(actions)[0])

    def hint(self, turn: object, agent: object) -> dict[str, Any]:
        with self._lock:
            _, actions = self._expect(turn, own_turn=True)
            moves = self._game.states.legal_moves(0)
        label = one_of("an agent", agent, self._menu.agents(self.ruleset))
        if label not in self._advisers:
            loaded_agent = self._menu.loaded_agent(label, self.ruleset)
            self._advisers.setdefault(
                label, SeatedAgent(loaded_agent, self._start, [self.seat], ADVICE_KEY)
            )
        best = self._advisers[label].top_k_actions(actions)[:HINTS]
        return {"moves": [moves[action] for action in best]}

    def same_deal(self, agent: object) -> dict[str, Any]:
        """Let an agent play the deal of a finished solo game, and return its final frame."""
        if not (self.ruleset.game.is_solo and self.is_over):
            raise InputError("an agent plays the same deal only after a solo game")
        seated, game = self._seated(agent, 0), GameSoFar.starting_at(self._start)
        actions: list[int] = []
        while game.to_move is not None:
            actions.append(seated.top_k_actions(actions)[0])
            game.play(game.states.action_name(0, actions[-1]))
        seated.catch_up(actions)
        record = game.record([str(agent)])
        return frame(record, len(record.moves), 0, record.players)

    def record(self) -> str:
        return self._finished("a record").to_json()

    def look_back(self, turn: object, seat: object) -> dict[str, Any]:
        return moment(self._finished("looking back"), turn, seat, self._names)

    def review(self, agent: object, seat: object) -> dict[str, Any]:
        with self._lock:
            self._reviews = self._reviews or Reviews(self._menu, self._finished("a review"))
        return self._reviews.advance(agent, seat)

    def _finished(self, what: str) -> Record:
        with self._lock:
            if not self.is_over:
                raise InputError(
                    f"{what} shows hidden information, so it is available only after the game"
                )
            return self._game.record(self._recorded_names)

    def _expect(self, turn: object, *, own_turn: bool) -> tuple[int, list[int]]:
        """Return the current player and the actions so far, or raise `StaleRequestError`."""
        with self._lock:
            seat, actions = self._game.to_move, self._actions
        is_current = whole_number("turn", turn, 0) == len(actions)
        if seat is None or not is_current or (seat == self.seat) != own_turn:
            raise StaleRequestError
        return seat, actions

    def _play(self, so_far: list[int], action: int) -> dict[str, Any]:
        with self._lock:
            if so_far != self._actions:
                raise StaleRequestError
            self._game.play(self._game.states.action_name(0, action))
            self._actions = [*so_far, action]
            now = self.shown()
        if now["result"]:
            for opponent in self._opponents.values():
                with contextlib.suppress(AgentFailedError):  # The game is over in any case.
                    opponent.catch_up(self._actions)
        return now

    def _seated(self, label: object, seat: int) -> SeatedAgent:
        loaded_agent = self._menu.loaded_agent(label, self.ruleset)
        return SeatedAgent(loaded_agent, self._start, [seat], self._agent_key)

    def _choices(self, spots: Container[str]) -> list[dict[str, Any]]:
        """List each legal move with its clicks and with the spots that it would change."""
        ruleset, before = self.ruleset, self._game.positions[-1]
        wording, view = scenes.wording_of(ruleset.game), scenes.view_of(ruleset, before, self.seat)
        moves = self._game.states.legal_moves(0)
        # Try the moves on resampled copies, so that a preview cannot reveal a future draw.
        rows = np.arange(len(moves))
        trials = self._game.states.copies(np.zeros_like(rows))
        trials.resample(rows, np.zeros(len(rows), np.uint64))
        trials.play(rows, np.array(list(moves)))
        choices = []
        for row, move in enumerate(moves.values()):
            changed = scenes.report(ruleset, before, move, trials.position(row), self.seat).marks
            label, ways = wording.choice(view, ruleset.options, move)
            marks = [mark for mark in changed if mark in spots]
            choices.append({"move": move, "label": label, "ways": ways, "marks": marks})
        return choices

    def _prompts(self, choices: list[dict[str, Any]]) -> dict[str, str]:
        """Map each unfinished series of clicks to its prompt.

        A key is the clicks joined by `|`.
        """
        within_reach: dict[tuple[str, ...], list[str]] = {}
        for choice in choices:
            for way in choice["ways"]:
                for length in range(len(way)):
                    within_reach.setdefault(way[:length], []).append(choice["move"])
        wording = scenes.wording_of(self.ruleset.game)
        view = scenes.view_of(self.ruleset, self._game.positions[-1], self.seat)
        return {
            "|".join(clicked): wording.prompt(view, self.ruleset.options, clicked, moves)
            for clicked, moves in within_reach.items()
        }


def _checked_name(name: object) -> str:
    if not isinstance(name, str) or len(name) > LONGEST_NAME:
        raise InputError(
            f"a name must be text of at most {LONGEST_NAME} characters, not {shown(name)}"
        )
    return name.strip()
