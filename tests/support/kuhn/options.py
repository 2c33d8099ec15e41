from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    num_players: int = 2
