"""Computes a matchup's measures from its moves: first the general ones, then the game's own."""

import numpy as np

from town_envs.agents import RandomAgent
from town_envs.arena.balance.matchups import Chunk, Matchup, replay
from town_envs.arena.matches import Played
from town_envs.core.game import Ruleset
from town_envs.core.measures import Measure, Tally, Unfairness, seat_labels


def measured(matchup: Matchup, moves: dict[Chunk, np.ndarray]) -> dict[str, Measure]:
    """Replay the moves and return the measures.

    Each measure has one row for each deal, in order.
    """
    common: dict[str, Measure] = {}
    own: dict[str, Measure] = {}
    game = matchup.ruleset.game
    for chunk, made in moves.items():
        states = matchup.dealt(chunk)
        if chunk.contest:
            common["skill"] = _skill(matchup, chunk, replay(states, made))
        elif game.has_module("measures"):
            tally: Tally = game.module("measures").Tally(states)
            played = replay(states, made, tally.watch)
            common |= _self_play_measures(played)
            own = tally.measures(states, played.wins)
        else:
            common |= _self_play_measures(replay(states, made))
    return common | own


def measure_keys(ruleset: Ruleset) -> list[str]:
    """Return the names of the measures that this game has, found by playing one random deal."""
    matchup = Matchup(ruleset, RandomAgent(), RandomAgent(), seed=0)
    chunks = Chunk(range(1), contest=False), Chunk(range(1), contest=True)
    return list(measured(matchup, {chunk: matchup.play(chunk) for chunk in chunks}))


def _self_play_measures(played: Played) -> dict[str, Measure]:
    seats = played.ranks.shape[1]
    in_order = np.take_along_axis(played.scores, played.ranks.argsort(axis=1, kind="stable"), 1)
    return {
        "win_by_seat": Measure(
            "Win share by seat",
            "Seat 0 starts. Players who tie for first place share the win.",
            "share",
            seat_labels(seats),
            played.wins,
            par=1 / seats,
            phrase="{}'s win share",
            unfairness=Unfairness(below=1, above=1),
        ),
        "score_by_seat": Measure(
            "Final score by seat",
            "The average score, as the game counts it.",
            "number",
            seat_labels(seats),
            played.scores,
            phrase="{}'s score",
        ),
        "length": Measure(
            "Game length in moves",
            "The decisions of all players together; a turn may take several.",
            "number",
            ["moves"],
            played.lengths[:, None],
            phrase="the number of moves",
        ),
        "margin": Measure(
            "Winning margin",
            "The gap between the scores of the winner and the runner-up.",
            "number",
            ["margin"],
            np.abs(in_order[:, :1] - in_order[:, 1:2]),
            phrase="the winning margin",
        ),
    }


def _skill(matchup: Matchup, chunk: Chunk, played: Played) -> Measure:
    seats = matchup.ruleset.num_players
    wins = played.wins[matchup.agent_seats(chunk)].reshape(-1, seats)
    return Measure(
        "How much skill counts",
        f"The win share of one {matchup.agent.name} against {matchup.opponent.name} in every "
        "other seat, playing each deal from every seat.",
        "share",
        ["win share"],
        wins.sum(axis=1, keepdims=True),
        seats,
        par=1 / seats,
        phrase="a skilled player's win share",
    )
