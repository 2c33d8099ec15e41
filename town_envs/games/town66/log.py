"""Encodes each move of TOWN66 as one integer in the log, called a word.

Starting at its lowest bit, a word holds the seat, the kind of move, the colours and the shapes of
the tiles that left the hand, and the hand slots of the tiles that were drawn. The kind, colours and
shapes are one-hot, as in an observation. Decoding the drawn tiles needs the hand after the move.
"""

from town_envs.games.tiles.observation import tile_bits
from town_envs.games.tiles.town import SIDE
from town_envs.games.town66.observation import KINDS, MOVE_WIDTH
from town_envs.games.town66.rules import SEATS
from town_envs.jit import compiled
from town_envs.jit.bits import lowest, members, only, only_nth, size

EXCHANGES_AT_START, FIRST = 1, 2  # indices in the log
PLACED, EXCHANGED, DISCARDED, KEPT, RETIRED = range(len(KINDS))
COLOURS_AT = SEATS + len(KINDS)
SHAPES_AT = COLOURS_AT + SIDE
SEAT_BITS, SIX_BITS = (1 << SEATS) - 1, (1 << SIDE) - 1


@compiled
def word_for(seat: int, kind: int, given: int, drawn: int, hand: int) -> int:
    """Encode a move as one integer for the log.

    `given` has the tiles that left the hand, `drawn` has the tiles that entered it, and `hand` is
    the hand after the move.
    """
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
    """Return the tiles that left the hand in the move that the log entry `word` encodes.

    Tiles that leave together share a colour or a shape, so their colours and shapes identify them.
    """
    given = 0
    for colour in members(word >> COLOURS_AT & SIX_BITS):
        given |= (word >> SHAPES_AT & SIX_BITS) << SIDE * colour
    return given


@compiled
def drawn_in(word: int, hand: int) -> int:
    """Return the tiles drawn in the move that `word` encodes, given the `hand` after that move."""
    drawn = 0
    for slot in members(word >> MOVE_WIDTH):
        drawn |= only_nth(hand, slot)
    return drawn
