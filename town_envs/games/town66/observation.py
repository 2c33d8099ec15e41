"""TOWN66's observation. Seats are listed in the order of play, starting with the observer."""

import numpy as np

from town_envs.core.layout import Layout
from town_envs.core.state import seat_after
from town_envs.games.tiles.observation import TILE_WIDTH, TOWN, observe_town, tile_bits
from town_envs.games.tiles.town import SIDE, TILES, tiles_of_colour
from town_envs.games.town66.options import Options
from town_envs.games.town66.rules import HAND, SEATS, STILL_IN, unseen_by
from town_envs.jit import State, compiled
from town_envs.jit.bits import members, size, write_bits

LAYOUT = TOWN + Layout(
    ("hand", (HAND, TILE_WIDTH), "own tiles by slot: colour, then shape, both one-hot"),
    ("unseen", (6, 6), "colour, shape: 1 for a tile in the bag or in another hand"),
    ("backs", (SEATS, SIDE), "seat, colour: tiles of that colour in the hand ÷ 4"),
    ("seated", (SEATS,), "1 for each seat in the game"),
    ("out", (SEATS,), "0 while a seat plays on; then ¼ for the first seat out, ½ the second, …"),
    ("to_move", (SEATS,), "one-hot; all 0 once the game is over"),
    ("phase", (2,), "`place`, `discard`; both 0 once the game is over"),
    ("exchanges", (1,), "`exchanges` ÷ `max_exchanges`"),
)
HIDDEN = Layout(("hands", (SEATS, 6, 6), "seat, colour, shape: 1 for a tile in that hand"))
BY_SEAT = ("hands",)
KINDS = ("place", "exchange", "discard", "keep", "retire")
MOVE_WIDTH = SEATS + len(KINDS) + TILE_WIDTH
AT = LAYOUT.starts()
WRITE_ONLY = True
ALWAYS_WRITTEN = AT.backs
_QUARTERS = np.arange(HAND + 1, dtype=np.float32) / HAND
_OUT = np.array([0 if n == STILL_IN else (n + 1) / SEATS for n in range(SEATS + 1)], np.float32)


def layout(options: Options) -> Layout:
    meaning = (
        "move, latest first: its seat (4) and its kind (`place`, `exchange`, `discard`, `keep`, "
        "`retire`), both one-hot; then the colours (6) and shapes (6) of the tiles that it played "
        "or returned, with no shapes for those that another seat returned"
    )
    history = Layout(("history", (options.history, MOVE_WIDTH), meaning))
    return LAYOUT + history if options.history else LAYOUT


def shorter_sizes(options: Options) -> list[int]:
    return [LAYOUT.size + MOVE_WIDTH * moves for moves in range(options.history)]


@compiled
def observe(state: State, seat: int, out: np.ndarray) -> None:
    observe_town(state, out)
    hand = 0
    for slot, tile in enumerate(members(state.hands[seat])):
        hand |= tile_bits(tile) << TILE_WIDTH * slot
    write_bits(out, AT.hand, hand, HAND * TILE_WIDTH)
    write_bits(out, AT.unseen, unseen_by(state, seat), TILES)
    for place in range(state.num_players):
        other = seat_after(state, seat, place)
        for colour in range(SIDE):
            backs = size(state.hands[other] & tiles_of_colour(colour))
            out[AT.backs + SIDE * place + colour] = _QUARTERS[backs]
        order = state.out_order[other]
        out[AT.seated + place] = 1
        out[AT.out + place] = _OUT[order]
        out[AT.to_move + place] = other == state.to_move
    out[AT.phase + state.discarding] = state.to_move >= 0
    out[AT.exchanges] = state.exchanges / max(state.max_exchanges, 1)


@compiled
def reveal(state: State, out: np.ndarray) -> None:
    for seat in range(SEATS):
        write_bits(out, TILES * seat, state.hands[seat], TILES)
