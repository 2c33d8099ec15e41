from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class Options:
    num_players: ClassVar[int] = 1
    delayed: bool = False  # The cue is shown a move before it is asked for.
    noisy: bool = False  # A hidden coin pays far more than the answer does.
    unpaid: bool = False
    lopsided: bool = False  # Only the first cue is ever dealt.
