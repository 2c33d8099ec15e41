"""The options of TOWN66 solo."""

from dataclasses import dataclass
from typing import ClassVar

from town_envs.checks import whole_number
from town_envs.core.game import store

PLAYER_COUNTS = range(1, 2)
MAX_FLIPS = 6


@dataclass(frozen=True)
class Options:
    """The options of TOWN66 solo, the game for one player.

    Attributes:
        flips: The number of tiles that may lie face down in the town, from 0 to 6. Placing a tile
            face down uses one flip, and so does turning over a tile that is already in the town.
    """

    num_players: ClassVar[int] = 1
    flips: int = 2

    def __post_init__(self) -> None:
        store(self, flips=whole_number("flips", self.flips, 0, MAX_FLIPS))
