"""Estimates how far a player's colour bonus can still rise or fall.

A *tally* is an integer that holds a count of cubes for each colour, one byte each. So adding two
tallies adds their counts.
"""

import numpy as np

from town_envs.games.town_builders import rules, towns
from town_envs.games.town_builders.towns import COLOURS
from town_envs.jit import State, compiled
from town_envs.jit.bits import members, only, size
from town_envs.jit.stack import empty

_MAX_CHOICES = 128


@compiled
def one_of(colour: int) -> int:
    """Return cube counts, packed with one byte for each colour, that hold one cube of `colour`."""
    return 1 << 8 * np.int64(colour)  # type: ignore[return-value]


@compiled
def count_of(tally: int, colour: int) -> int:
    return tally >> 8 * colour & 255


@compiled
def tally_of(state: State, seat: int) -> int:
    tally = 0
    for colour in range(COLOURS):
        tally += state.colour_cubes[seat, colour] * one_of(colour)
    return tally


@compiled
def top_three(tally: int) -> tuple[int, int, int]:
    first = second = third = 0
    for colour in range(COLOURS):
        third = max(third, min(second, count_of(tally, colour)))
        second = max(second, min(first, count_of(tally, colour)))
        first = max(first, count_of(tally, colour))
    return first, second, third


@compiled
def bonus_of(state: State, tally: int) -> int:
    cubes = empty(COLOURS, np.int64)
    for colour in range(COLOURS):
        cubes[colour] = count_of(tally, colour)
    return towns.colour_bonus(state, cubes)


@compiled
def best_in_time(state: State, tally: int, cubes: int, free: int) -> int:
    """Return the highest colour bonus that a player can reach by placing up to `cubes` more cubes.

    `tally` counts the player's placed cubes, and `free` counts the free slots. Both are packed with
    one byte for each colour of town.
    """
    first, second, third = top_three(tally)
    most, most_of_two, most_of_three = top_three(tally + free)
    to_pair, to_level = first - second, 2 * first - second - third
    can_pair = (cubes >= to_pair) & (most_of_two >= first) & (not state.max_only)
    can_level = (cubes >= to_level) & (most_of_three >= first) & (not state.max_only)
    paired = 2 * min(first + max(cubes - to_pair, 0) // 2, most_of_two) * can_pair
    level = 3 * min(first + max(cubes - to_level, 0) // 3, most_of_three) * can_level
    return int(max(min(first + cubes, most), paired, level))


@compiled
def _colours_of(state: State, some_towns: int) -> int:
    colours = 0
    for town in members(some_towns):
        colours |= only(state.colour[town])
    return colours


@compiled
def towns_with_last_cube(state: State, seat: int) -> int:
    """Return the towns whose last filled slot holds a cube of this seat.

    The skill `move` can move such a cube to another town.
    """
    found = 0
    for town in range(towns.town_count(state)):
        found |= (np.int64(state.slots[town, seat]) << 1 >> state.filled[town] & 1) << town
    return found


@compiled
def _after_a_move(state: State, seat: int, tallies: np.ndarray) -> int:
    """List the cube counts by colour that `seat` can have after one use of the skill `move`.

    The current counts come first. Each entry of `tallies` is packed with one byte for each colour.
    Return the number of entries.
    """
    tallies[0], count, targets = tally_of(state, seat), 1, _colours_of(state, state.open_towns)
    for source in members(_colours_of(state, towns_with_last_cube(state, seat))):
        for target in members(targets & ~only(source)):
            tallies[count], count = tallies[0] - one_of(source) + one_of(target), count + 1
    return count


@compiled
def worst_after_a_move(state: State, seat: int) -> int:
    tallies, worst = empty(_MAX_CHOICES, np.int64), 1000
    for tally in tallies[: _after_a_move(state, seat, tallies)]:
        worst = min(worst, bonus_of(state, tally))
    return worst


@compiled
def best_in_a_turn(
    state: State, seat: int, character: int, hand: int, is_begun: bool
) -> tuple[int, float]:
    """Return the highest colour bonus that `seat` can have after one turn with this character.

    Also return the fraction of the ways to invest cubes that reach that bonus.

    `is_begun` is true for a seat that is already in its invest phase.
    """
    tallies, gains = empty(_MAX_CHOICES, np.int64), empty(_MAX_CHOICES, np.int64)
    tallies[0], count, skill = tally_of(state, seat), 1, state.skill_of[character]
    if skill == rules.MOVES and not is_begun:
        count = _after_a_move(state, seat, tallies)
    elif skill == rules.EXTENDS and hand > 0 and not is_begun:
        count, hand = 0, hand - 1
        for colour in members(_colours_of(state, towns.every_town(state))):
            tallies[count], count = tally_of(state, seat) + one_of(colour), count + 1
    cubes = rules.cubes_to_invest(state) if is_begun else min(hand, state.invest_of[character])
    among = rules.fresh_towns(state) if is_begun else int(state.open_towns)
    if skill == rules.ANYWHERE:
        ways = _list_choices(state, among, min(cubes, size(among)), gains)
    else:
        starts = rules.towns_for_next_cube(state) if is_begun else among
        ways = _list_runs(state, starts, cubes, skill == rules.SAME_TOWN, gains)
    best = reaching = 0
    for gain in gains[:ways]:
        bonus = 0
        for tally in tallies[:count]:
            bonus = max(bonus, bonus_of(state, tally + gain))
        reaching, best = reaching * (bonus <= best) + (bonus >= best), max(best, bonus)
    return best, reaching / ways


@compiled
def _list_runs(state: State, starts: int, cubes: int, may_stay: bool, gains: np.ndarray) -> int:
    gains[0], count = 0, 0
    for start in members(starts):
        gain, town = 0, start
        for _ in range(min(cubes, size(state.open_towns))):
            gain += one_of(state.colour[town])
            town = towns.first_after(town, state.open_towns)
        gains[count], count = gain, count + 1
        gains[count] = cubes * one_of(state.colour[start])
        count += may_stay and state.filled[start] + cubes <= state.slot_count
    return max(count, 1)


@compiled
def _list_choices(state: State, among: int, cubes: int, gains: np.ndarray) -> int:
    """List the ways to put `cubes` cubes into different towns in `among`, and return their number.

    Each entry of `gains` counts the cubes by town colour, packed with one byte for each colour.
    """
    there, count = 0, 0
    for town in members(among):
        there += one_of(state.colour[town])
    for red in range(min(cubes, count_of(there, 0)) + 1):
        for blue in range(min(cubes - red, count_of(there, 1)) + 1):
            for yellow in range(min(cubes - red - blue, count_of(there, 3)) + 1):
                green = cubes - red - blue - yellow
                gains[count] = red + blue * one_of(1) + green * one_of(2) + yellow * one_of(3)
                count += green <= count_of(there, 2)
    return count
