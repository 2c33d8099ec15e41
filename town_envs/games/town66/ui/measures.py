"""The statistics on how games of TOWN66 are won, for studies of game balance."""

import numpy as np

from town_envs.core.measures import Measure
from town_envs.core.states import States


class Tally:
    def __init__(self, states: States) -> None:
        """Do nothing, because these statistics need only the final state of each game."""

    def watch(self, states: States, rows: np.ndarray, actions: np.ndarray) -> None:
        pass

    def measures(self, states: States, wins: np.ndarray) -> dict[str, Measure]:
        tiles_left = np.sort(states.results(np.arange(len(states))).scores, axis=1)
        return {
            "how_won": Measure(
                "How the game was won",
                "A game can count in both columns. The tie-break favours whoever went out later.",
                "share",
                ["with an empty hand", "on the tie-break"],
                np.stack([tiles_left[:, 0] == 0, tiles_left[:, 0] == tiles_left[:, 1]], axis=1),
                phrase="the share of games won {}",
            )
        }
