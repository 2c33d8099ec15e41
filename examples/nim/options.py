from dataclasses import dataclass

from town_envs.gamekit import store, whole_number


@dataclass(frozen=True)
class Options:
    num_players: int = 2

    def __post_init__(self) -> None:
        store(self, num_players=whole_number("num_players", self.num_players, 2, 4))
