"""One word of TOWN66's log for each move, which can be read back from the hand that it left.

From its lowest bit, a word has the seat; the kind, the colours and the shapes as an observation
shows them; and the slots of the tiles that were drawn.
"""

from town_envs.games.tiles.observation import tile_bits
from town_envs.games.tiles.town import SIDE
from town_envs.games.town66.observation import KINDS, MOVE_WIDTH
from town_envs.games.town66.rules import SEATS
from town_envs.jit import compiled
from town_envs.jit.bits import lowest, members, only, only_nth, size

EXCHANGES_AT_START, FIRST = 1, 2  # words of the log
PLACED, EXCHANGED, DISCARDED, KEPT, RETIRED = range(len(KINDS))
COLOURS_AT = SEATS + len(KINDS)
SHAPES_AT = COLOURS_AT + SIDE
SEAT_BITS, SIX_BITS = (1 << SEATS) - 1, (1 << SIDE) - 1


@compiled
def word_for(seat: int, kind: int, given: int, drawn: int, hand: int) -> int:
    """`given` are the tiles that left the hand, and `hand` is as the move left it."""
    word = seat | only(SEATS + kind)
    for tile in members(given):
        word |= tile_bits(tile) << COLOURS_AT
    for tile in members(drawn):
        word |= only(MOVE_WIDTH + size(hand & (only(tile) - 1)))
    return word


@compiled
def seat_of(word: int) -> int:
    return word & SEAT_BITS


@compiled
def kind_of(word: int) -> int:
    return int(lowest(word >> SEATS))


@compiled
def given_in(word: int) -> int:
    """Tiles that go together share a colour or a shape, so their colours and shapes tell them."""
    given = 0
    for colour in members(word >> COLOURS_AT & SIX_BITS):
        given |= (word >> SHAPES_AT & SIX_BITS) << SIDE * colour
    return given


@compiled
def drawn_in(word: int, hand: int) -> int:
    drawn = 0
    for slot in members(word >> MOVE_WIDTH):
        drawn |= only_nth(hand, slot)
    return drawn
