"""What an entry's file proves by itself: that its games were played, and give its figures."""

from typing import Any, NamedTuple

import numpy as np

from town_envs.agents import make_agent
from town_envs.agents.replaying import NO_MOVE, replay
from town_envs.arena.benchmark.entries import Entry
from town_envs.arena.benchmark.suites import Suite
from town_envs.arena.intervals import mean_interval
from town_envs.arena.reports import counted, with_interval
from town_envs.checks import shown
from town_envs.core.chance import derive_keys
from town_envs.core.state import MOST_ACTIONS, NOBODY
from town_envs.core.states import States

# On another processor a network of the panel may have preferred a move that is this close to its
# favourite here, in log-probability. That may excuse only so many of its moves.
ROUNDING, MOST_ROUNDED = 0.01, 0.002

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


def replayed(entry: Entry) -> Check:
    suite, count = entry.suite, len(entry.moves)
    deals = counted(count // suite.games_a_deal, "deal")
    if not entry.games == len(entry.scores) == count:
        claimed = f"games is {shown(entry.games)}, with {counted(len(entry.scores), 'score')}"
        return Check(False, f"{claimed} and the moves of {deals}")
    again = _Replay(entry)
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
    if again.rounded > 2 + MOST_ROUNDED * moves:
        return Check(False, f"{again.rounded:,} of the panel's moves differ: too many for rounding")
    own = ", the panel's are its own" * bool(suite.panel)
    return Check(True, f"{counted(moves, 'move')} on {deals} are legal{own}, and give the scores")


class _Replay:
    def __init__(self, entry: Entry) -> None:
        suite, count = entry.suite, len(entry.moves)
        self.states, self.seating = States(suite.ruleset, count, lean=True), suite.seating(count)
        self.faults: dict[int, str] = {}
        self.rounded, self._panel = 0, [make_agent(name) for name in suite.panel]
        deals, states = suite.deals(range(count // suite.games_a_deal), entry.seed), self.states
        states.deal(np.arange(count), deals.keys)
        self._streams, self._turn = deals.decision_keys, 0
        moves = np.full((count, max(map(len, entry.moves))), NO_MOVE, np.int16)
        for row, game in enumerate(entry.moves):
            moves[row, : len(game)] = [min(max(action, NO_MOVE), MOST_ACTIONS) for action in game]
        for row, made in enumerate(replay(states, moves, self._check_panel).tolist()):
            if made < len(entry.moves[row]):
                fault = states.illegal_move(row, entry.moves[row][made])
                self.faults.setdefault(row, f"move {made + 1}: {fault}")

    def _check_panel(self, states: States, rows: np.ndarray, actions: np.ndarray) -> None:
        turn, self._turn = self._turn, self._turn + 1
        keys = derive_keys(self._streams[rows], np.array([turn]))
        movers = self.seating[rows, self.states.to_move[rows]]
        for number, agent in enumerate(self._panel, 1):
            own = np.flatnonzero(movers == number)
            chosen = agent.step(self.states, rows[own], keys[own])
            for index, action in zip(
                own[chosen != actions[own]], chosen[chosen != actions[own]], strict=True
            ):
                if agent.evaluator is not None:
                    priors = agent.action_scores(self.states, rows[[index]], keys[[index]])[0]
                    if priors[actions[index]] >= priors.max() - ROUNDING:
                        self.rounded += 1
                        continue
                self.faults.setdefault(
                    int(rows[index]),
                    f"move {turn + 1}: {agent.name} plays {action}, not {actions[index]}",
                )


def figures_follow(entry: Entry) -> Check:
    summary = entry.summary()
    true, claimed = summary.to_dict(), entry.model_dump(include=set(_FIGURES.split()))
    if not entry.suite.panel and _agree(entry.ci95, list(mean_interval(np.array(entry.scores)))):
        del claimed["ci95"]  # Format 1 allows Student's interval with no least width.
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
