"""The options of TOWN66."""

from dataclasses import dataclass

from town_envs.checks import flag, one_of, whole_number
from town_envs.core.game import store
from town_envs.core.outcome import REWARDS

PLAYER_COUNTS = range(2, 5)


@dataclass(frozen=True)
class Options:
    """The options of TOWN66, the game for two to four players.

    Attributes:
        num_players: The number of players, from 2 to 4.
        max_exchanges: The largest number of exchanges that a player may make in one turn, from 0 to
            100. The published rules have no such limit. It is here so that every game ends.
        draw_after_last_tile: Whether a player who places their last tile still draws a new one, and
            may then discard it. If this is false, the player is out as soon as they place their
            last tile.
        reward: How the result becomes rewards at the end of the game: `rank` or `win`. With `rank`,
            a player gets the number of players they beat, minus the number who beat them, divided
            by `num_players` − 1. With `win`, the winner gets 1 and the other players share −1
            equally.
        history: The number of recent moves that the observation shows, from 0 to 64. Each move adds
            21 values to the observation. This option changes neither the rules nor the deals.
    """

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
