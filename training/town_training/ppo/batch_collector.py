"""Whole games of self-play for a torch policy, with one forward pass a step for all its seats."""

import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from town_envs.agents import BatchedAgent
from town_envs.api.opponents.players import Players, small_seed
from town_envs.checks import InputError
from town_envs.core.chance import derive_keys
from town_envs.core.game import Ruleset
from town_envs.core.observing import FLOAT32, UINT8
from town_envs.core.states import States
from town_training.policies.assessing import Policy, is_plain, opinion, sampled, taken
from town_training.policies.module_policy import ModulePolicy
from town_training.ppo.league import cumulative_shares, seat_tables
from town_training.ppo.rollouts import SAMPLE

Opponents = Sequence[tuple[BatchedAgent | None, float]]

_NOTED = "game", "seat", "seats", "is_own_seat", "paid", "action", "log_prob", "value"


class Positions(NamedTuple):
    """A row for each sample, on the policy's device. Off the CPU, values are held as uint8."""

    observations: Tensor
    masks: Tensor
    secrets: Tensor  # what `state(seat)` adds, if the policy reads it


def as_floats(values: Tensor) -> Tensor:
    return values / 255 if values.dtype == torch.uint8 else values


class BatchCollector:
    def __init__(
        self,
        tables: Sequence[Ruleset],
        policy: Policy,
        size: int,
        most_games: int,
        moves_a_game: float,
    ) -> None:
        self._ruleset, self._policy, self._size, self._most_games = (
            tables[-1],
            policy,
            size,
            most_games,
        )
        self._table_sizes = np.array([table.num_players for table in tables])
        self._module = policy if isinstance(policy, ModulePolicy) else None
        self._is_plain = is_plain(policy)
        self.dtype = FLOAT32 if policy.device.type == "cpu" else UINT8
        self.moves_a_game = moves_a_game  # of the policy's; it decides how many games are dealt

    @torch.no_grad()
    def collect(self, opponents: Opponents, key: np.uint64) -> tuple[np.ndarray, Positions]:
        """At least `size` samples, and their positions."""
        self._steps: list[tuple[np.ndarray, ...]] = []
        self._positions: list[Positions] = []
        self.seconds_in_torch = self.seconds_on_opponents = 0.0
        for number, (agent, _) in enumerate(opponents):
            if agent and agent.reads_moves and len(set(self._table_sizes)) > 1:
                raise InputError(
                    f"the opponent {agent.name} is an object or a text player, for one table size: "
                    "give options.num_players in place of self_play.player_counts"
                )
            if agent and not agent.has_memory:
                agent.reset(small_seed(key, number))
        outcomes, games, moves = [], 0, 0
        while moves < self._size:
            needed = (self._size - moves) / self.moves_a_game
            count = needed + math.sqrt(needed) / 2  # Games vary, and topping up is slow.
            count = math.ceil(count / math.ceil(count / self._most_games))
            outcomes.append(self._play(opponents, key, games + np.arange(count)))
            games, moves = games + count, sum(len(step[0]) for step in self._steps)
            self.moves_a_game = max(moves, 1) / games
        samples = np.zeros(moves, SAMPLE)
        for name, column in zip(_NOTED, zip(*self._steps, strict=True), strict=True):
            samples[name] = np.concatenate(column)
        samples["outcome"][:, : self._ruleset.num_players] = np.concatenate(outcomes)[
            samples["game"]
        ]
        parts, self._positions = self._positions, []
        return samples, Positions(*map(torch.cat, zip(*parts, strict=True)))

    def _play(self, opponents: Opponents, key: np.uint64, games: np.ndarray) -> np.ndarray:
        """Returns what each seat was paid in all."""
        rows, streams = np.arange(len(games)), derive_keys(key, games)
        tables, deals, seating, decisions = derive_keys(streams, np.arange(4)[:, None])
        agents = [agent for agent, _ in opponents if agent]
        lean = not any(agent.reads_moves for agent in agents)
        states = States(self._ruleset, len(games), lean=lean)
        sizes = self._table_sizes[tables % np.uint64(len(self._table_sizes))]
        states.records["num_players"] = sizes
        states.deal(rows, deals)

        players, own_seats = Players(states, agents), np.empty(len(games), np.int64)
        shares = cumulative_shares(weight for _, weight in opponents)
        seat_tables(states.game)(shares, sizes, seating, players.seated, own_seats)
        indices = [agents.index(agent) if agent else -1 for agent, _ in opponents]
        players.seated[:] = np.array([-1, *indices])[players.seated]
        players.restart(rows, decisions)

        paid, turn = np.zeros(players.seated.shape, np.float32), 0
        hidden = self._module.initial_hidden(paid.size) if self._module else None
        hidden = None if hidden is None else hidden.clone().unflatten(0, paid.shape)
        while len(rows := states.unfinished()):
            seats, actions = states.to_move[rows].astype(np.int64), np.empty(len(rows), np.int64)
            is_ours, turn = players.seated[rows, seats] < 0, turn + 1
            if len(others := rows[~is_ours]):
                started = time.perf_counter()
                keys = derive_keys(decisions[others], np.array([turn]))
                actions[~is_ours] = players.ask(others, keys)
                self.seconds_on_opponents += time.perf_counter() - started
            if len(ours := rows[is_ours]):
                seats = seats[is_ours]
                decided = self._decide(states, ours, seats, hidden)
                known = games[ours], seats, sizes[ours], seats == own_seats[ours], paid[ours, seats]
                self._steps.append((*known, *decided))
                actions[is_ours] = decided[0]
            paid[rows] += players.apply(rows, actions)
        return paid

    def _decide(
        self, states: States, rows: np.ndarray, seats: np.ndarray, hidden: Tensor | None
    ) -> list[np.ndarray]:
        """Actions, their log-probabilities, and values."""
        policy, module = self._policy, self._module
        seen, legal = states.observe(rows, seats, self.dtype)
        secrets: Any = seen[:, :0]
        if module and module.reads_states:
            secrets = states.secrets(rows, seats)
            secrets = secrets if self.dtype == FLOAT32 else np.rint(255 * secrets).astype(UINT8)
        started, legal = time.perf_counter(), legal.view(np.bool_)
        kept = Positions(
            *(torch.from_numpy(each).to(policy.device) for each in (seen, legal, secrets))
        )
        self._positions.append(kept)
        observations = as_floats(kept.observations)
        if module:
            memory = None if hidden is None else hidden[rows, seats]
            logits, values, memory = module.outputs(observations, kept.masks, memory)
            if hidden is not None and memory is not None:
                hidden[rows, seats] = memory
            if module.has_critic:
                values = module.criticise(module.states_of(observations, as_floats(kept.secrets)))
            log_probs = logits.log_softmax(1)
        elif self._is_plain:
            log_probs, values = opinion(policy, observations, kept.masks)
        if module or self._is_plain:
            actions = sampled(log_probs)
            chosen = taken(log_probs, actions)
        else:
            actions, values, chosen = policy(observations, action_masks=legal)
        decided = [
            each.cpu().numpy() for each in (actions, chosen, values.reshape(len(rows), -1)[:, 0])
        ]
        self.seconds_in_torch += time.perf_counter() - started
        if not np.isfinite(decided[1] + decided[2]).all():
            raise InputError("the policy gives logits or values that are NaN or infinite")
        return decided
