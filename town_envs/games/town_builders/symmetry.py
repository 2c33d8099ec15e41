"""The symmetries of Town Builders: rotating the ring of towns, and permuting the colours."""

import numpy as np

from town_envs.core.permutations import copy_values, draw_below, draw_permutation, permute
from town_envs.games.town_builders.observation import AT, RULES_AT, rules_at
from town_envs.games.town_builders.options import MAX_INVESTED, Options
from town_envs.games.town_builders.rules import EXTEND, INVEST, MOVE, SWAP
from town_envs.games.town_builders.towns import COLOURS, SEATS, TOWNS
from town_envs.jit import State, compiled
from town_envs.jit.stack import empty


def shared_options(variants: list[Options]) -> Options:
    """Return the variant with the fewest colours, whose symmetries hold in all `variants`.

    A permutation of the first three colours is also a symmetry of a game with four colours.
    """
    return min(variants, key=lambda options: options.colours)


@compiled
def apply(
    options: State, key: np.uint64, given: np.ndarray, out: np.ndarray, actions: np.ndarray
) -> None:
    count = np.int64(options.colours)
    if options.observes_rules and len(given) > rules_at(options):
        count = 3 + (given[rules_at(options) + RULES_AT.fourth_colour] != 0)
    towns, colours = empty(TOWNS, np.int64), empty(COLOURS, np.int64)[:count]
    ring = _ring_size(given)
    turn = draw_below(key, 0, ring)
    draw_permutation(key, 1, colours)
    for town in range(TOWNS):
        towns[town] = town + (town < ring) * (turn - ring * (town + turn >= ring))
    permute(out, AT.extension, given, AT.extension, towns, SEATS)
    permute(out, AT.extension_order, given, AT.extension_order, towns, SEATS)
    permute(out, AT.slots, given, AT.slots, towns, SEATS * options.slot_count)
    for at in range(AT.invested, AT.invested + TOWNS * (MAX_INVESTED - 1), TOWNS):
        permute(out, at, given, at, towns, 1)
    for old, new in enumerate(towns):
        to, start = AT.colour + COLOURS * new, AT.colour + COLOURS * old
        copy_values(out, to, given, start, COLOURS)
        permute(out, to, given, start, colours, 1)
        _map_towns(towns, actions, MOVE + TOWNS * old, MOVE + TOWNS * new)
    _map_towns(towns, actions, INVEST, INVEST)
    _map_towns(towns, actions, EXTEND, EXTEND)
    for at in range(SWAP, len(actions), TOWNS):
        _map_towns(towns, actions, at, at)


@compiled
def _ring_size(row: np.ndarray) -> int:
    """Count the towns in an observation, so that a batch may mix different numbers of players."""
    ring = 0
    for town in range(TOWNS):
        has_colour = False
        for colour in range(COLOURS):
            has_colour |= row[AT.colour + COLOURS * town + colour] != 0
        ring += has_colour
    return max(ring, 1)


@compiled
def _map_towns(towns: np.ndarray, actions: np.ndarray, start: int, to: int) -> None:
    for town in range(TOWNS):
        actions[np.uint64(start) + np.uint64(town)] = to + towns[town]
