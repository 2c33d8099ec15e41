"""How long and how large each measurement is."""

from pathlib import Path
from typing import NamedTuple

GAMES = {"town66": "TOWN66", "town66_solo": "TOWN66 solo", "town_builders": "Town Builders"}
DTYPES = "float32", "uint8"


class Plan(NamedTuple):
    peers: Path  # the Python of the peers' environment
    games: tuple[str, ...]
    rounds: int = 25
    seconds: float = 0.05  # for one loop in one round
    sizes: tuple[int, ...] = tuple(1024 * 4**power for power in range(5))
    leak_steps: int = 100_000_000

    def quick(self) -> "Plan":
        return self._replace(rounds=3, seconds=0.05, sizes=self.sizes[:4], leak_steps=3_000_000)
