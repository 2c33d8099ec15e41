"""Statistics on Town Builders' characters, endings, points and colours, for studies of balance."""

import numpy as np

from town_envs.core.game import Game
from town_envs.core.measures import Measure, Unfairness, seat_labels, win_shares
from town_envs.core.states import States
from town_envs.games.town_builders import rules, towns
from town_envs.jit import Kernel, State, kernel

SOURCES = ("majorities", "colour bonus", "the rest")
BY_SIZE = ("largest colour", "second", "third", "fourth")
LEVEL = ("one colour ahead", "two level", "three level", "four level")
_POOL_SIZE = "A larger pool makes every character less likely to be taken"


class Tally:
    def __init__(self, states: States) -> None:
        self.seats = states.ruleset.num_players
        self.names = [character.name for character in states.ruleset.options.characters]
        self.dealt = self._held(states, np.arange(len(states)))
        self.turns = np.zeros(len(states), np.int64)
        self.stock_ran_out = np.zeros(len(states), bool)
        # Index 0 counts the seats' first turns, and index 1 counts all their later turns.
        self.offered = np.zeros((2, len(states), len(self.names)), np.int64)
        self.taken = np.zeros_like(self.offered)

    def _held(self, states: States, rows: np.ndarray) -> np.ndarray:
        """Return a bool `[rows, seats, characters]` that is true where a seat has a character."""
        characters = states.records["character"][rows, : self.seats]
        held: np.ndarray = characters[:, :, None] == np.arange(len(self.names))
        return held

    def watch(self, states: States, rows: np.ndarray, actions: np.ndarray) -> None:
        taking = states.records["phase"][rows] == rules.TAKE_PHASE
        rows, characters = rows[taking], actions[taking] - rules.TAKE
        later = (self.turns[rows] >= self.seats).astype(np.int64)
        self.offered[later, rows] += ~self._held(states, rows).any(axis=1)
        self.taken[later, rows, characters] += 1
        self.turns[rows] += 1
        rows = rows[~states.records["ending"][rows]]
        self.stock_ran_out[rows] = (
            states.records["stock"][rows, states.to_move[rows]] < rules.REFILL
        )

    def measures(self, states: States, wins: np.ndarray) -> dict[str, Measure]:
        return {
            "win_by_seat_without_start": _without_starting_points(states),
            **self._characters(wins),
            "turns": Measure(
                "Game length in turns",
                "The turns of all players together.",
                "number",
                ["turns"],
                self.turns[:, None],
                phrase="the number of turns",
            ),
            "turns_by_seat": Measure(
                "Turns by seat",
                "Unless the last round is finished, earlier seats may get one more turn.",
                "number",
                seat_labels(self.seats),
                (self.turns[:, None] + np.arange(self.seats)[::-1]) // self.seats,
                phrase="{}'s number of turns",
            ),
            "ending": Measure(
                "How the game ended",
                "The condition met first. If both are met in one turn, it counts as out of cubes.",
                "share",
                ["out of cubes", "towns full"],
                np.stack([self.stock_ran_out, ~self.stock_ran_out], axis=1),
                phrase="the share of games that end with “{}”",
            ),
            **_points(states, wins),
            **_colours(states, wins),
        }

    def _characters(self, wins: np.ndarray) -> dict[str, Measure]:
        won = self.dealt * wins[:, :, None]
        by_chance = 1 / (len(self.names) - self.seats)
        return {
            "win_by_character": Measure(
                "Win share by the character dealt",
                "Characters are dealt at random, so this is what starting with one is worth.",
                "share",
                self.names,
                won.sum(axis=1),
                self.dealt.sum(axis=1),
                par=1 / self.seats,
                phrase="{}'s win share",
                # The aim is seats within 4 points of fair, and no character over 8 above it.
                unfairness=Unfairness(below=0, above=0.5),
            ),
            "opener_win_by_character": Measure(
                "The starting player's win share, by the character dealt",
                "The win share of seat 0 alone, so each figure is based on fewer games.",
                "share",
                self.names,
                won[:, 0],
                self.dealt[:, 0],
                par=1 / self.seats,
                phrase="seat 0's win share when dealt {}",
            ),
            "first_picks": Measure(
                "Taken when available: first pick",
                "How often a character in the pool is taken at the end of a player's first turn.",
                "share",
                self.names,
                self.taken[0],
                self.offered[0],
                par=by_chance,
                phrase="{}'s rate as a first pick",
                why_par_differs=_POOL_SIZE,
            ),
            "picks": Measure(
                "Taken when available: all picks",
                "How often a character in the pool is taken, over the whole game.",
                "share",
                self.names,
                self.taken.sum(axis=0),
                self.offered.sum(axis=0),
                par=by_chance,
                phrase="{}'s rate of being taken",
                why_par_differs=_POOL_SIZE,
            ),
        }


def _without_starting_points(states: States) -> Measure:
    rows, seats = np.arange(len(states)), states.ruleset.num_players
    rescored = states.copies(rows)
    rescored.records["vp"][:, :seats] -= rescored.records["start_vp"][:, :seats]
    return Measure(
        "Win share by seat, without the starting points",
        "The same games, scored again without the starting points. The agents still played for "
        "the original scores.",
        "share",
        seat_labels(seats),
        win_shares(rescored.results(rows).ranks),
        par=1 / seats,
        phrase="what {} would win without the starting points",
    )


@kernel
def _split_scores(game: Game) -> Kernel:
    def split_scores(states: State, out: np.ndarray) -> None:
        for row, state in enumerate(states):
            for seat in range(state.num_players):
                bonus, rest = towns.colour_bonus(state, state.colour_cubes[seat]), state.vp[seat]
                out[row, seat, 0] = rules.score(state, seat) - bonus - rest
                out[row, seat, 1] = bonus
                out[row, seat, 2] = rest

    return split_scores


def _points(states: States, wins: np.ndarray) -> dict[str, Measure]:
    points = np.zeros((*wins.shape, len(SOURCES)), np.int64)
    _split_scores(states.game)(states.records, points)
    winner, others = _winner_and_others(points, wins)
    return {
        "points": Measure(
            "Where the points come from",
            "Shares of all points scored. “The rest” is starting points and points from skills.",
            "share",
            SOURCES,
            points.sum(axis=1),
            points.sum(axis=(1, 2))[:, None],
            phrase="the share of all points from {}",
        ),
        "winner_lead": Measure(
            "Where the winner's lead comes from, in points",
            "The winner's points from each source, minus the mean of the other players.",
            "number",
            SOURCES,
            winner - others,
            phrase="the winner's lead in points from {}",
        ),
    }


def _colours(states: States, wins: np.ndarray) -> dict[str, Measure]:
    seats, colours = wins.shape[1], states.ruleset.options.colours
    cubes = -np.sort(-states.records["colour_cubes"][:, :seats, :colours], axis=2)
    level = (cubes == cubes[:, :, :1]).sum(axis=2, keepdims=True) == np.arange(1, colours + 1)
    winner_level, _ = _winner_and_others(level, wins)
    return {
        "winner_cubes": Measure(
            "The winner's cubes in each colour",
            "From the colour in which the winner has most cubes to the one with fewest.",
            "number",
            BY_SIZE[:colours],
            _winner_and_others(cubes, wins)[0],
            phrase="the winner's cubes by colour ({})",
        ),
        "winner_spread": Measure(
            "How evenly the winner spread",
            "The share of winners, by how many of their colours are tied for the most cubes.",
            "share",
            LEVEL[:colours],
            winner_level,
            phrase="the share of winners with {}",
        ),
        "win_by_spread": Measure(
            "Win share by how evenly a player spread",
            "The win share of the players who ended with this many colours tied for the most.",
            "share",
            LEVEL[:colours],
            winner_level,
            level.sum(axis=1),
            par=1 / seats,
            phrase="the win share of players with {}",
        ),
    }


def _winner_and_others(values: np.ndarray, wins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split `[games, seats, labels]` into the winner's values and the mean of the other seats."""
    winner = (values * wins[:, :, None]).sum(axis=1)
    return winner, (values.sum(axis=1) - winner) / (wins.shape[1] - 1)
