from dataclasses import dataclass

from town_envs.checks import flag, one_of, whole_number
from town_envs.core.game import store
from town_envs.core.outcome import REWARDS

PLAYER_COUNTS = range(2, 5)


@dataclass(frozen=True)
class Options:
    num_players: int = 2
    max_exchanges: int = 10
    draw_after_last_tile: bool = True
    reward: str = "rank"
    history: int = 0

    def __post_init__(self) -> None:
        store(
            self,
            num_players=whole_number("num_players", self.num_players, 2, PLAYER_COUNTS[-1]),
            max_exchanges=whole_number("max_exchanges", self.max_exchanges, 0, 100),
            draw_after_last_tile=flag("draw_after_last_tile", self.draw_after_last_tile),
            reward=one_of("reward", self.reward, REWARDS),
            history=whole_number("history", self.history, 0, 64),
        )
