"""Version 0's description of a Town Builders move, and a forecast of how the game will end.

Of the swaps that change nothing that matters, only one is scored.
Checkpoints depend on every number here: a change needs a new version beside this one.
"""

import numpy as np

from town_envs.core.bits import lowest, members, only, size
from town_envs.core.compiling import State, compiled
from town_envs.core.layout import Layout
from town_envs.core.scratch import copy_of, zeros
from town_envs.core.state import is_over, seat_after
from town_envs.games.town_builders import features_v0, rules, towns
from town_envs.games.town_builders.rules import REFILL, SWAP
from town_envs.games.town_builders.towns import COLOURS, ONE_CUBE, SEATS, TOWNS

PER_SEAT = 9
BY_TOWN = SEATS * TOWNS
LAYOUT = features_v0.LAYOUT + Layout(
    ("turns", (5,), "one's own turns to come: none, one, two, three, more"),
    ("ending", (2,), "whether this round is the last, and the slots that will stay free"),
    ("gaps", (3, 4), "one-hot: how far one's second and third colours trail the first"),
    ("slack", (4,), "cubes to come beyond those that level one's colours; their remainder by 3"),
    ("forecast", (5,), "one's expected lead, and the chances of finishing ahead"),
    ("prospects", (SEATS, PER_SEAT), "each seat's turns, cubes, colours and towns to come"),
)
AT = LAYOUT.starts()

turn_to_mover, restore = features_v0.turn_to_mover, features_v0.restore


@compiled
def shortlist(state: State, actions: np.ndarray) -> int:
    if actions[0] < SWAP:
        return len(actions)
    count, has_a_pass = 0, False
    for action in actions:
        pair, town = divmod(action - SWAP, TOWNS)
        matters = _swap_matters(state, town, state.pairs[pair, 0], state.pairs[pair, 1])
        actions[count] = action
        count += matters or not has_a_pass
        has_a_pass |= not matters
    return count


@compiled
def _swap_matters(state: State, town: int, first: int, second: int) -> bool:
    """Whether it changes who came first in the town, or whose cube lies last."""
    ahead = state.slots[town, towns.owner_of(state, town, first)]
    behind = state.slots[town, towns.owner_of(state, town, second)]
    if ahead == behind:
        return False
    both = only(first) | only(second)
    moves_a_first_cube = lowest(ahead ^ both) != lowest(ahead) or lowest(behind) == second
    return bool(moves_a_first_cube or second == state.filled[town] - 1)


@compiled
def describe_moves(state: State, actions: np.ndarray, rows: np.ndarray) -> None:
    features_v0.describe_moves(state, actions, rows)
    for i, action in enumerate(actions):
        after, row = copy_of(state), rows[i]
        rules.play(after, action)
        coming, points = zeros(SEATS, np.int64), zeros(SEATS, np.float32)
        _forecast_cubes(after, coming, row)
        room = zeros(COLOURS, np.int64)
        for town in members(after.open_towns):
            room[after.colour[town]] += after.slot_count - after.filled[town]
        for seat in range(after.num_players):
            points[seat] = after.vp[seat] + _forecast_bonus(after, seat, coming[seat], room, row)
        _forecast_towns(after, coming, points, row)
        _describe_forecast(after, coming, points, row)


@compiled
def _forecast_cubes(state: State, coming: np.ndarray, row: np.ndarray) -> None:
    """The turns that each seat has until a stock runs out, and the cubes that it can place."""
    row[AT.ending] = state.ending
    if is_over(state):
        row[AT.turns] = 1
        return
    seats, last = int(state.num_players), 1000
    for wait in range(seats):
        seat = seat_after(state, state.to_move, wait)
        stock = state.stock[seat] - _bankers_cubes(state, seat, wait)
        last = min(last, wait + seats * (stock // REFILL))
    if state.ending or rules.full_town_count(state) >= seats:
        last = min(last, seats // 2 if state.ending else 0)
    for wait in range(seats):
        seat = seat_after(state, state.to_move, wait)
        turns = (last - wait) // seats + 1
        cubes = state.hand[seat] + _bankers_cubes(state, seat, wait)
        now = min(cubes, state.invest_of[state.character[seat]]) * (turns > 0)
        if wait == 0 and state.phase != rules.SKILL_PHASE:
            now = rules.cubes_to_invest(state) if state.phase == rules.INVEST_PHASE else 0
        coming[seat] = now if turns <= 1 else cubes + REFILL * (turns - 1)
        turns -= wait == 0 and state.phase == rules.TAKE_PHASE
        at = AT.prospects + PER_SEAT * seat
        row[at], row[at + 1], row[at + 2] = turns / 5, turns == 0, coming[seat] / 10
        if seat == 0:
            row[AT.turns + min(turns, 4)] = 1


@compiled
def _bankers_cubes(state: State, seat: int, wait: int) -> int:
    is_due = wait > 0 and state.skill_of[state.character[seat]] == rules.GAINS_CUBES
    return int(min(REFILL, state.stock[seat]) if is_due else 0)


@compiled
def _top_three(cubes: np.ndarray, room: np.ndarray, with_room: bool) -> tuple[int, int, int]:
    first = second = third = 0
    for colour in range(COLOURS):
        count = cubes[colour] + room[colour] * with_room
        third = max(third, min(second, count))
        second = max(second, min(first, count))
        first = max(first, count)
    return first, second, third


@compiled
def _forecast_bonus(
    state: State, seat: int, coming: int, room: np.ndarray, row: np.ndarray
) -> float:
    first, second, third = _top_three(state.colour_cubes[seat], room, False)
    most, most_of_two, most_of_three = _top_three(state.colour_cubes[seat], room, True)
    to_pair, to_level = first - second, 2 * first - second - third
    best = min(first + coming, most)
    if not state.max_only and coming >= to_pair and most_of_two >= first:
        best = max(best, 2 * min(first + (coming - to_pair) // 2, most_of_two))
    if not state.max_only and coming >= to_level and most_of_three >= first:
        best = max(best, 3 * min(first + (coming - to_level) // 3, most_of_three))
    at = AT.prospects + PER_SEAT * seat
    row[at + 3], row[at + 4] = min(to_level, 6) / 3, best / 10
    row[at + 5] = min(max(coming - to_level, -2), 3) / 2
    if seat == 0:
        row[AT.gaps + 4 * min(to_pair, 2) + min(first - third, 3)] = 1
        row[AT.slack] = (coming - to_level) / 8
        row[AT.slack + 1 + (coming - to_level) % 3] = coming >= to_level
    now = towns.colour_bonus(state, state.colour_cubes[seat])
    return float(0.7 * best + 0.3 * now)


@compiled
def _forecast_towns(state: State, coming: np.ndarray, points: np.ndarray, row: np.ndarray) -> None:
    """Each town fills as the others do, and a lead is the less sure the more cubes are to come."""
    seats, cubes, free = int(state.num_players), 0, 0
    for seat in range(seats):
        cubes += coming[seat]
    for town in members(state.open_towns):
        free += state.slot_count - state.filled[town]
    row[AT.ending + 1] = (free - cubes) / 10
    # Towns run innermost in these tables, so that each loop over them is one vector operation.
    claims, ranks = zeros(BY_TOWN, np.float32), zeros(BY_TOWN, np.float32)
    beaten, is_close = zeros(BY_TOWN, np.float32), zeros(BY_TOWN, np.float32)
    more, doubts = zeros(TOWNS, np.float32), zeros(TOWNS, np.float32)
    share = cubes / max(size(state.open_towns), 1)
    for town in range(TOWNS):
        more[town] = min(state.slot_count - state.filled[town], share)
        doubts[town] = 0.001 + 0.02 * (cubes > 0) + 0.6 * more[town] / seats
        for seat in range(seats):
            claims[TOWNS * seat + town] = towns.claim(state, town, seat)
    half, one = np.float32(0.5), np.float32(1)
    for seat in range(seats):
        for other in range(seats):
            if other == seat:
                continue
            own, rival = np.uint64(TOWNS * seat), np.uint64(TOWNS * other)
            for lane in range(np.uint64(TOWNS)):
                gap = (claims[rival + lane] - claims[own + lane]) * np.float32(1 / ONE_CUBE)
                lead = half * (np.ceil(gap) + np.floor(gap))
                ranks[own + lane] += half + half * lead / np.sqrt(lead * lead + doubts[lane])
                beaten[own + lane] += np.float32(gap > 0)
                is_close[own + lane] += np.float32((gap > 0) & (gap < one))
    for town in range(towns.town_count(state)):
        depth = _rows_at(state, state.filled[town] + more[town])
        chance = min(more[town] / seats, 1.0)
        for seat in range(seats):
            entry, at = TOWNS * seat + town, AT.prospects + PER_SEAT * seat
            presence = 1.0 if claims[entry] else chance * (coming[seat] > 0)
            points[seat] += presence * _paid_at(state, depth - 1 - ranks[entry])
            row[at + 6] += ((claims[entry] > 0) & (beaten[entry] == 0)) / 2
            row[at + 7] += ((is_close[entry] > 0) & (state.filled[town] < state.slot_count)) / 2


@compiled
def _rows_at(state: State, cubes: float) -> float:
    whole = min(int(cubes), state.slot_count - 1)
    before = state.rows_reached[whole]
    return float(before + (cubes - whole) * (state.rows_reached[whole + 1] - before))


@compiled
def _paid_at(state: State, row: float) -> float:
    """`row_vp` between its rows, falling to 0 a row above the top."""
    height = max(row + 1, 0.0)
    whole, last = int(height), len(state.row_vp) - 1
    less = state.row_vp[min(max(whole - 1, 0), last)] * (whole > 0)
    return float(less + (height - whole) * (state.row_vp[min(whole, last)] - less))


@compiled
def _describe_forecast(
    state: State, coming: np.ndarray, points: np.ndarray, row: np.ndarray
) -> None:
    rivals, best, first = state.num_players - 1, points[1], 1.0
    for seat in range(1, state.num_players):
        lead = points[0] - points[seat]
        ahead = lead / np.sqrt(lead * lead + 1 + 2 * (coming[0] + coming[seat]))
        best, first = max(best, points[seat]), first * (1 + ahead) / 2
        row[AT.prospects + PER_SEAT * seat + 8] = -lead / 6
        row[AT.forecast] += lead / rivals / 4
        row[AT.forecast + 1] += 2 * ahead / rivals
    row[AT.forecast + 2], row[AT.forecast + 3] = (points[0] - best) / 4, 2 * first
    row[AT.forecast + 4] = points[0] / 20
