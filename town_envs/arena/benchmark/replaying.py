"""The checks that need only the entry's file: its games are legal, and give its figures."""

from typing import Any, NamedTuple

import numpy as np

from town_envs.agents import BatchedAgent, RandomAgent, make_agent
from town_envs.agents.replaying import NO_MOVE, replay
from town_envs.arena.benchmark.entries import Entry
from town_envs.arena.benchmark.suites import Suite
from town_envs.arena.intervals import mean_interval
from town_envs.arena.reports import counted, with_interval
from town_envs.checks import shown
from town_envs.core.rng import derive_keys
from town_envs.core.state import MAX_ACTIONS, NOBODY
from town_envs.core.states import States

# Another processor rounds differently, so a network may have chosen a different move there. Such a
# move is accepted if its log-probability is within `ROUNDING` of the best move here. `MAX_ROUNDED`
# is the largest fraction of all moves that may be accepted in this way.
ROUNDING, MAX_ROUNDED = 0.01, 0.002

_FIGURES = "deals mean ci95 share_30 share_30_ci95 share_36 share_36_ci95 distribution by_opponent"


class Check(NamedTuple):
    holds: bool
    finding: str


def game_name(suite: Suite, game: int) -> str:
    deal, rest = divmod(game, suite.games_a_deal)
    opponent, seat = divmod(rest, suite.ruleset.num_players)
    return (
        f"deal {deal}, seat {seat} against {suite.panel[opponent]}"
        if suite.panel
        else f"deal {deal}"
    )


def replayed(entry: Entry, built_in: BatchedAgent | None = None) -> list[Check]:
    """Replay the entry's games, and return the checks. The first check is about the games.

    `built_in` is the built-in agent that the entry names, if there is one.
    """
    count = len(entry.moves)
    deals = counted(count // entry.suite.games_a_deal, "deal")
    if not entry.games == len(entry.scores) == count:
        claimed = f"games is {shown(entry.games)}, with {counted(len(entry.scores), 'score')}"
        return [Check(False, f"{claimed} and the moves of {deals}")]
    # The moves of an agent that searches are not checked, because that would be slow.
    entrant = None if built_in is None or built_in.searches else built_in
    again = _Replay(entry, entrant)
    checks = [_games_hold(entry, again, deals)]
    if checks[0].holds and entrant is not None:
        checks.append(_entrant_holds(entry, again, entrant))
    if checks[0].holds and entry.forced_moves > again.random_moves:
        found = f"only {again.random_moves:,} of the agent's moves can have been made at random"
        checks.append(Check(False, f"forced_moves is {shown(entry.forced_moves)}, but {found}"))
    return checks


def _entrant_holds(entry: Entry, again: "_Replay", entrant: BatchedAgent) -> Check:
    if again.entrants_faults:
        game, fault = min(again.entrants_faults.items())
        return Check(False, f"with seed {entry.seed}, {game_name(entry.suite, game)}, {fault}")
    return Check(True, f"the agent's moves are those of {entrant.name} with seed {entry.seed}")


def _games_hold(entry: Entry, again: "_Replay", deals: str) -> Check:
    suite, count = entry.suite, len(entry.moves)
    results = again.states.results(np.arange(count))
    scores = (results.returns if suite.panel else results.scores)[again.seating == 0].tolist()
    for game, (score, claim) in enumerate(zip(scores, entry.scores, strict=True)):
        if game in again.faults:
            return Check(False, f"{game_name(suite, game)}, {again.faults[game]}")
        if again.states.to_move[game] != NOBODY:
            return Check(False, f"{game_name(suite, game)}: the moves stop before the game is over")
        if not score - 1e-6 <= claim <= score + 1e-6:
            return Check(
                False, f"{game_name(suite, game)}: the moves score {score}, not {shown(claim)}"
            )
    moves = sum(map(len, entry.moves))
    if again.rounded > 2 + MAX_ROUNDED * moves:
        return Check(
            False, f"{again.rounded:,} of the networks' moves differ: too many for rounding"
        )
    own = ", match the panel's own choices" * bool(suite.panel)
    return Check(True, f"{counted(moves, 'move')} on {deals} are legal{own}, and give the scores")


class _Replay:
    def __init__(self, entry: Entry, entrant: BatchedAgent | None) -> None:
        suite, count = entry.suite, len(entry.moves)
        self.states, self.seating = States(suite.ruleset, count, lean=True), suite.seating(count)
        self.faults: dict[int, str] = {}
        self.entrants_faults: dict[int, str] = {}
        self.rounded = 0
        # If the entry claims forced moves, count the agent's moves that equal the random move which
        # a language model would have been given.
        self.random_moves, self._counts_random = 0, entry.forced_moves > 0
        self._agents = [entrant, *map(make_agent, suite.panel)]
        deals, states = suite.deals(range(count // suite.games_a_deal), entry.seed), self.states
        states.deal(np.arange(count), deals.keys)
        self._streams, self._turn = deals.decision_keys, 0
        moves = np.full((count, max(map(len, entry.moves))), NO_MOVE, np.int16)
        for row, game in enumerate(entry.moves):
            moves[row, : len(game)] = [min(max(action, NO_MOVE), MAX_ACTIONS) for action in game]
        for row, made in enumerate(replay(states, moves, self._check_moves).tolist()):
            if made < len(entry.moves[row]):
                fault = states.illegal_move(row, entry.moves[row][made])
                self.faults.setdefault(row, f"move {made + 1}: {fault}")

    def _check_moves(self, states: States, rows: np.ndarray, actions: np.ndarray) -> None:
        turn, self._turn = self._turn, self._turn + 1
        keys = derive_keys(self._streams[rows], np.array([turn]))
        movers = self.seating[rows, self.states.to_move[rows]]
        for number, agent in enumerate(self._agents):
            own = movers == number
            if number == 0 and self._counts_random:
                at_random = RandomAgent().step(states, rows[own], keys[own])
                self.random_moves += int((at_random == actions[own]).sum())
            if agent is None:
                continue
            chosen, faults = actions.copy(), self.faults if number else self.entrants_faults
            chosen[own] = agent.step(states, rows[own], keys[own])
            for index in np.flatnonzero(chosen != actions):
                if self._may_be_rounding(agent, rows[[index]], keys[[index]], actions[index]):
                    self.rounded += 1
                else:
                    fault = f"{agent.name} plays {chosen[index]}, not {actions[index]}"
                    faults.setdefault(int(rows[index]), f"move {turn + 1}: {fault}")

    def _may_be_rounding(
        self, agent: BatchedAgent, row: np.ndarray, key: np.ndarray, action: int
    ) -> bool:
        if agent.evaluator is None:
            return False
        scores = agent.action_scores(self.states, row, key)[0]
        return getattr(agent, "sample", False) or bool(scores[action] >= scores.max() - ROUNDING)


def figures_follow(entry: Entry) -> Check:
    summary = entry.summary()
    true, claimed = summary.to_dict(), entry.model_dump(include=set(_FIGURES.split()))
    if not entry.suite.panel and _agree(entry.ci95, list(mean_interval(np.array(entry.scores)))):
        del claimed["ci95"]  # Format 1 also allows Student's interval without a minimum width.
    for key, claim in claimed.items():
        if not _agree(claim, true[key]):
            return Check(False, f"the scores give a {key} of {true[key]}, not {shown(claim)}")
    mean = with_interval(summary.mean, summary.ci95, "+.3f" if entry.suite.panel else ".2f")
    return Check(
        True, f"the figures follow from the scores: {mean}{'' if entry.suite.panel else ' tiles'}"
    )


def _agree(claim: Any, true: Any) -> bool:
    if isinstance(true, dict):
        return all(_agree(claim[key], true[key]) for key in true)
    if isinstance(true, list):
        return len(claim) == len(true) and all(map(_agree, claim, true))
    if isinstance(true, float) and claim is not None:
        return bool(true - 1e-6 <= claim <= true + 1e-6)
    return bool(claim == true)
