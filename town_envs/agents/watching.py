"""Wraps a user's object that has `watch(seat, move)`. Each game and seat gets a copy of it."""

import copy
from typing import Any

import numpy as np

from town_envs.agents.user_agents import ObjectAgent
from town_envs.api.misuse import needs_game_starts_error
from town_envs.api.opponents.bots import Bot, NewGames
from town_envs.api.opponents.lineup import small_seed
from town_envs.api.single.base import ONLY_ROW
from town_envs.checks import InputError
from town_envs.core.game import Ruleset
from town_envs.core.information import require_public_moves, seen_by_others
from town_envs.core.rng import derive_keys
from town_envs.core.states import States


class WatchingAgent(ObjectAgent):
    has_memory = True

    def check(self, ruleset: Ruleset) -> None:
        require_public_moves(ruleset, "an agent with watch(seat, move) can play it")
        super().check(ruleset)

    def act(self, env: Any) -> int:
        """Ask the user's object itself, not a copy. The caller must call `watch` on the object."""
        return int(self.ask(self.agent, self._states_of(env), ONLY_ROW, self._next_keys(1))[0])

    def new_bot(self, states: States) -> Bot:
        return _WatchingBot(self, states)

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        raise needs_game_starts_error(self.name)

    def new_copy(self, seed: int) -> Any:
        try:
            agent = copy.deepcopy(self.agent)
        except (TypeError, RuntimeError, copy.Error) as error:
            raise InputError(
                f"{self.name} has watch(), so each game and seat needs a copy of it, but "
                f"copy.deepcopy failed: {error}. Give it a __deepcopy__ that shares the part that "
                "cannot be copied"
            ) from error
        agent.reset(seed)
        return agent


class _WatchingBot(Bot):
    """Keeps a copy of the user's object for each game and seat, and tells it every move.

    A copy cannot forget a move, so the bot also stores each game's first position and moves. When
    `restore` undoes a step, the bot makes new copies and replays the games for them.
    """

    def __init__(self, owner: WatchingAgent, states: States) -> None:
        self._owner, count = owner, len(states)
        self._starts = states.copies(np.arange(count))
        self._own_seats = np.zeros((count, states.ruleset.num_players), np.bool_)
        self._keys = np.zeros(count, np.uint64)
        self._moves: list[tuple[int, ...]] = [()] * count
        self._copies: dict[int, dict[int, Any]] = {}  # by row, and then by seat

    def restart(self, states: States, games: NewGames) -> None:
        self._starts.put(games.rows, states, games.rows)
        self._own_seats[games.rows], self._keys[games.rows] = games.own_seats, games.keys
        for row in games.rows.tolist():
            self._moves[row] = ()
            self._copies.pop(row, None)
            self._copies_in(row)

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        actions = []
        for row in rows.tolist():
            agent = self._copies_in(row)[int(states.to_move[row])]
            actions.append(self._ask(agent, states, row, self._keys[row], len(self._moves[row])))
        return np.array(actions, np.int64)

    def inform_action(self, states: States, rows: np.ndarray, actions: np.ndarray) -> None:
        is_legal = states.are_legal(rows, actions)
        for row, action in zip(rows[is_legal].tolist(), actions[is_legal].tolist(), strict=True):
            if copies := self._copies_in(row):
                self._moves[row] += (action,)
                _tell(copies, states, row, action)

    def inform_result(self, states: States, rows: np.ndarray) -> None:
        for row, rewards in zip(rows.tolist(), states.results(rows).returns, strict=True):
            for agent in self._copies_in(row).values():
                if hasattr(agent, "finish"):  # `finish` is optional in a user's object.
                    agent.finish(rewards.tolist())
            self._copies[row] = {}

    def snapshot(self) -> Any:
        starts = self._starts.records.view(np.uint8), self._starts.logs_in_use()
        return [each.copy() for each in (*starts, self._own_seats, self._keys)], self._moves[:]

    def restore(self, snapshot: Any) -> None:
        (arrays, moves), (arrays_now, moves_now) = snapshot, self.snapshot()
        if moves != moves_now or not all(map(np.array_equal, arrays, arrays_now)):
            records, logs, self._own_seats[:], self._keys[:] = arrays
            self._starts.records.view(np.uint8)[:] = records
            self._starts.logs[:, : logs.shape[1]] = logs
            self._moves = moves[:]
            self._copies.clear()

    def _copies_in(self, row: int) -> dict[int, Any]:
        if row not in self._copies:
            key, game = self._keys[row], self._starts.copies(np.array([row]))
            seats = np.flatnonzero(self._own_seats[row, : game.records["num_players"][0]]).tolist()
            copies = {seat: self._owner.new_copy(small_seed(key, seat + 1)) for seat in seats}
            for turn, action in enumerate(self._moves[row]):
                if (seat := int(game.to_move[0])) in copies:
                    self._ask(copies[seat], game, 0, key, turn)
                _tell(copies, game, 0, action)
                game.play(ONLY_ROW, np.array([action]))
            self._copies[row] = copies
        return self._copies[row]

    def _ask(self, agent: Any, states: States, row: int, game_key: np.uint64, turn: int) -> int:
        """Ask one copy of the object for an action.

        The random key depends only on the game and the turn, so a new copy is shown the same
        determinizations as the copy that it replaces.
        """
        keys = derive_keys(game_key, np.array([turn]))
        return int(self._owner.ask(agent, states, np.array([row]), keys)[0])


def _tell(copies: dict[int, Any], states: States, row: int, action: int) -> None:
    mover, name = int(states.to_move[row]), states.action_name(row, action)
    public = seen_by_others(states.game, name)
    for seat, agent in copies.items():
        agent.watch(mover, name if seat == mover else public)
