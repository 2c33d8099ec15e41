from dataclasses import dataclass
from typing import ClassVar

from town_envs.checks import whole_number
from town_envs.core.game import store

PLAYER_COUNTS = range(1, 2)
MAX_FLIPS = 6


@dataclass(frozen=True)
class Options:
    num_players: ClassVar[int] = 1
    flips: int = 2

    def __post_init__(self) -> None:
        store(self, flips=whole_number("flips", self.flips, 0, MAX_FLIPS))
