"""An agent's review of a game: each seat's win probability, and the most costly moves."""

import threading
import time
from typing import Any

import numpy as np

from town_envs.api.opponents.bots import STOP, BaseAgent
from town_envs.api.opponents.lineup import KeyStreams, LineUp
from town_envs.api.single.base import ONLY_ROW
from town_envs.checks import one_of
from town_envs.core.states import States
from town_envs.pictures import scenes
from town_envs.play import win_probability
from town_envs.play.agents import ADVICE_KEY, LoadedAgent, SeatedAgent
from town_envs.play.chart import SPAN, chart
from town_envs.play.frames import seat_in
from town_envs.play.menu import Menu
from town_envs.play.win_probability import Cost
from town_envs.records import Record

PLAYOUTS = 128
PLAYOUTS_TO_CONFIRM = 1024
MAX_CANDIDATES = 8
MAX_REPORTED = 5

# A cost must exceed its margin of error by this factor. With a factor of 1, one of the eight
# candidates would often pass by luck.
_MARGINS_REQUIRED = 1.5
SECONDS_A_REQUEST = 0.25
PLAYOUT_AGENTS = ("ppo", "greedy")


class Reviews:
    """The reviews of one game. Each request advances one a little, so an abandoned review stops."""

    def __init__(self, menu: Menu, record: Record) -> None:
        self._menu, self._record = menu, record
        self._begun: dict[str, Review] = {}

    def advance(self, agent: object, seat: object) -> dict[str, Any]:
        """Continue an agent's review of the moves of `seat`, or of all moves if `seat` is None."""
        label = one_of("an agent", agent, self._menu.agents(self._record.ruleset))
        mover = seat_in(self._record, seat)
        if label not in self._begun:
            self._begun.setdefault(label, Review(self._menu, self._record, label))
        return self._begun[label].advance(mover)


class Review:
    """One agent's review of a game.

    Wherever the agent would have chosen another move, playouts give a rough estimate of what the
    actual move cost. The highest of many rough estimates are partly due to noise, so those
    candidates are measured again with new playouts.
    """

    def __init__(self, menu: Menu, record: Record, label: str) -> None:
        self._menu, self._record, self._label = menu, record, label
        replay = _Replay(record)
        self._games, self._actions = replay.games, replay.actions
        seats, loaded_agent = range(len(record.players)), menu.loaded_agent(label, record.ruleset)
        self._reviewer = SeatedAgent(loaded_agent, self._games[0], seats, ADVICE_KEY)
        self._agent: LoadedAgent | None = None
        self._values: list[list[float]] = []
        self._advice: dict[int, int] = {}  # the agent's move in each turn that had a choice
        self._rough: dict[int, Cost] = {}
        self._confirmed: dict[int, Cost] = {}
        self._lock = threading.Lock()

    def advance(self, seat: int | None) -> dict[str, Any]:
        with self._lock:
            agent = self._agent = self._agent or self._quick_agent()
            deadline = time.monotonic() + SECONDS_A_REQUEST
            while self._take_a_step(agent, seat) and time.monotonic() < deadline:
                pass
            return self._shown(agent, seat)

    def _quick_agent(self) -> LoadedAgent:
        """Choose the agent for playouts: the reviewer if it is fast enough, or a built-in one."""
        # This resets the agent, which must happen before its first move.
        self._reviewer.catch_up([])
        if win_probability.is_quick(self._reviewer.loaded_agent, self._games[0]):
            return self._reviewer.loaded_agent
        ruleset = self._record.ruleset
        label = next(label for label in PLAYOUT_AGENTS if label in self._menu.agents(ruleset))
        return self._menu.loaded_agent(label, ruleset)

    def _take_a_step(self, agent: LoadedAgent, seat: int | None) -> bool:
        if (turn := len(self._values)) < len(self._games):
            game = self._games[turn]
            if turn < len(self._actions) and len(game.legal_actions(0)) > 1:
                self._advice[turn] = self._reviewer.top_k_actions(self._actions[:turn])[0]
                if self._advice[turn] != self._actions[turn]:
                    self._rough[turn] = self._cost(turn, agent, PLAYOUTS, "rough")
            self._values.append(win_probability.values(game, agent, PLAYOUTS))
        elif waiting := self._unconfirmed(seat):
            turn = waiting[0]
            self._confirmed[turn] = self._cost(turn, agent, PLAYOUTS_TO_CONFIRM, "confirmed")
        else:
            return False
        return True

    def _cost(self, turn: int, agent: LoadedAgent, count: int, purpose: str) -> Cost:
        moves = self._actions[turn], self._advice[turn]
        return win_probability.cost(self._games[turn], *moves, agent, count, f"{purpose} {turn}")

    def _choices(self, seat: int | None) -> list[int]:
        return [turn for turn in self._advice if seat in (None, self._record.moves[turn].seat)]

    def _candidates(self, seat: int | None) -> list[int]:
        turns = [turn for turn in self._choices(seat) if turn in self._rough]
        return sorted(turns, key=lambda turn: -self._rough[turn].mean)[:MAX_CANDIDATES]

    def _unconfirmed(self, seat: int | None) -> list[int]:
        return [turn for turn in self._candidates(seat) if turn not in self._confirmed]

    def _shown(self, agent: LoadedAgent, seat: int | None) -> dict[str, Any]:
        is_charted = len(self._values) == len(self._games)
        left = len(self._unconfirmed(seat)) if is_charted else MAX_CANDIDATES
        costs = {} if left else {turn: self._confirmed[turn] for turn in self._candidates(seat)}
        clear = [
            turn for turn, cost in costs.items() if cost.mean > _MARGINS_REQUIRED * cost.margin
        ]
        worst = sorted(clear, key=lambda turn: -costs[turn].mean)[:MAX_REPORTED]
        marked = [(turn, self._record.moves[turn].seat) for turn in worst]
        choices, is_solo = self._choices(seat), self._record.ruleset.game.is_solo
        return {
            "agent": self._label,
            "played_out_by": agent.label,
            "done": len(self._values) + MAX_CANDIDATES - left,
            "total": len(self._games) + MAX_CANDIDATES,
            "measure": "score" if is_solo else "win",
            "values": self._values[:],
            "chart": chart(self._values, len(self._actions), marked, is_solo=is_solo).svg(),
            "span": SPAN,
            "choices": len(choices),
            "agreed": sum(turn not in self._rough for turn in choices),
            "costliest": [self._describe_move(turn, costs[turn]) for turn in worst],
        }

    def _describe_move(self, turn: int, cost: Cost) -> dict[str, Any]:
        ruleset, seat = self._record.ruleset, self._record.moves[turn].seat
        view = scenes.view_of(ruleset, self._record.positions[turn], seat)

        def described(action: int) -> dict[str, Any]:
            move = self._games[turn].action_name(0, action)
            label, ways = scenes.wording_of(ruleset.game).choice(view, ruleset.options, move)
            return {"move": move, "label": label, "clicks": ways[0]}

        return {
            "turn": turn,
            "seat": seat,
            "cost": cost.mean,
            "margin": cost.margin,
            "played": described(self._actions[turn]),
            "advised": described(self._advice[turn]),
        }


class _Replay(BaseAgent):
    """Plays a record again. `games[i]` is the game after the first `i` of the `actions`."""

    def __init__(self, record: Record) -> None:
        self._record, states = record, States(record.ruleset, 1)
        self.games: list[States] = []
        self.actions: list[int] = []
        states.load(0, record.positions[0], np.uint64(record.chance))
        LineUp(states, [self]).play(ONLY_ROW, KeyStreams(np.zeros(1, np.uint64)))
        self.games.append(states)

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        if len(self.actions) == len(self._record.moves):
            return np.array([STOP])
        self.games.append(states.copies(rows))
        self.actions.append(states.action_id(0, self._record.moves[len(self.actions)].name))
        return np.array(self.actions[-1:])
