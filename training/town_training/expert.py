"""`expert`: a policy that tries its likeliest moves out before it plays one.

Each candidate is played in the same sampled worlds, the policy plays on for a few moves in every
seat, and the critic values what is left. After each round the worse half is dropped.
"""

from typing import NamedTuple

import numpy as np

from town_envs.agents import BatchedAgent
from town_envs.core.chance import derive_keys
from town_envs.core.game import Ruleset
from town_envs.core.state import NOBODY
from town_envs.core.states import States
from town_training.players import NetworkAgent, draw_actions


class Effort(NamedTuple):
    candidates: int
    worlds: int  # in each round
    depth: int  # the seat's own later decisions, of which the last is only valued
    sample: bool  # whether simulated moves are drawn from the policy, or are its likeliest


ALONE = Effort(candidates=6, worlds=12, depth=10, sample=False)
AT_A_TABLE = Effort(candidates=6, worlds=10, depth=6, sample=True)

LEAST_LIKELY = np.log(1e-7)  # a move that is less likely than this is not tried
TRUST = 0.02  # the return that one unit of log-probability is worth


class Expert(BatchedAgent):
    def __init__(self, network: NetworkAgent, seed: int | None = None) -> None:
        super().__init__(seed)
        self.name, self._network = network.name, network
        self.effort = ALONE if network.trained_on.game.is_solo else AT_A_TABLE

    def check(self, ruleset: Ruleset) -> None:
        self._network.check(ruleset)

    def rate(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        effort = self.effort
        ratings = self._network.judge(states, rows)[0]
        moves = np.argsort(-ratings, axis=1, kind="stable")[:, : effort.candidates]
        priors = np.take_along_axis(ratings, moves, axis=1)
        in_play = priors >= np.minimum(LEAST_LIKELY, priors[:, :1])
        totals, worlds = np.zeros(moves.shape), 0
        while (contested := in_play & (in_play.sum(axis=1, keepdims=True) > 1)).any():
            games, places = np.nonzero(contested)
            numbers = np.arange(worlds, worlds := worlds + effort.worlds)
            world_keys = derive_keys(keys[games, None], numbers).ravel()
            tried = np.repeat([rows[games], moves[games, places]], effort.worlds, axis=1)
            returns = self._try(states, tried[0], tried[1], world_keys)
            totals[games, places] += returns.reshape(len(games), -1).sum(axis=1)
            merits = np.where(in_play, totals / worlds + TRUST * priors, -np.inf)
            order = np.argsort(np.argsort(-merits, axis=1, kind="stable"), axis=1)
            in_play &= order < (in_play.sum(axis=1, keepdims=True) + 1) // 2
        ratings[np.arange(len(rows)), moves[in_play]] = 1
        return ratings

    def _try(
        self, states: States, rows: np.ndarray, actions: np.ndarray, keys: np.ndarray
    ) -> np.ndarray:
        """The return that the seat to move can expect from each action, in one sampled world."""
        worlds, live = states.copies(rows), np.arange(len(rows))
        seats, decisions = worlds.to_move.copy(), np.zeros(len(rows), np.int64)
        worlds.resample(live, keys)
        returns, moves_made = np.zeros(len(rows)), 0
        while True:
            returns[live] += worlds.play(live, actions)[np.arange(len(live)), seats[live]]
            live, moves_made = live[worlds.to_move[live] != NOBODY], moves_made + 1
            if not len(live):
                return returns
            log_probabilities, values = self._network.judge(worlds, live)
            decisions[live] += worlds.to_move[live] == seats[live]
            is_leaf = decisions[live] == self.effort.depth
            returns[live[is_leaf]] += values[is_leaf]
            live, log_probabilities = live[~is_leaf], log_probabilities[~is_leaf]
            actions = log_probabilities.argmax(axis=1)
            if self.effort.sample:
                chances = derive_keys(keys[live] ^ np.uint64(1), np.array([moves_made]))
                actions = draw_actions(log_probabilities, chances)
