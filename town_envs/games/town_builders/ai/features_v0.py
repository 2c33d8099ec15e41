"""Version 0 of the move features of Town Builders.

They describe the position after a move. They do not depend on which town or colour is involved.
Checkpoints depend on every number here, so a change needs a new version in a new file.
"""

import numpy as np

from town_envs.core.layout import Layout
from town_envs.core.state import MAX_ACTIONS, is_over
from town_envs.games.town_builders import rules, towns
from town_envs.games.town_builders.ai import tactics, views
from town_envs.games.town_builders.options import SKILLS
from town_envs.games.town_builders.rules import REFILL
from town_envs.games.town_builders.towns import COLOURS, CUBES, ONE_CUBE, SEATS
from town_envs.jit import State, compiled
from town_envs.jit.bits import members
from town_envs.jit.stack import copy_of, zeros

PER_SEAT = 13
STANDINGS = 7
LAYOUT = Layout(
    ("phase", (3,), "the phase in which the move is made"),
    ("table", (3,), "one-hot: three, four or five players"),
    (
        "thumb",
        (2,),
        "how far the heuristic rates the move below its best move, and whether it is the best",
    ),
    (
        "clock",
        (8,),
        "how close the game is to each of its endings, and the cubes left to invest in this turn",
    ),
    ("race", (6,), "the mover's lead over the other seats: now, and if every town were full"),
    ("skill", (len(SKILLS),), "one-hot: the skill of the mover's character"),
    ("pool", (len(SKILLS),), "the skills of the characters in the pool"),
    (
        "open_towns",
        (STANDINGS, 3),
        "open towns, grouped by the mover's lead there: their number, free slots and points at "
        "stake",
    ),
    (
        "full_towns",
        (3,),
        "the full towns in which the mover is first, is second, or could gain a place",
    ),
    (
        "colours",
        (4,),
        "the gaps between the mover's cube counts by colour, and the free slots to close them",
    ),
    (
        "seats",
        (SEATS, PER_SEAT),
        "each seat's points, cubes and character, starting with the mover",
    ),
)
AT = LAYOUT.starts()

turn_to_mover, restore = views.turn_to_mover, views.restore


@compiled
def shortlist(state: State, actions: np.ndarray) -> int:
    return len(actions)


@compiled
def describe_moves(state: State, actions: np.ndarray, rows: np.ndarray) -> None:
    ratings = zeros(MAX_ACTIONS, np.float64)
    tactics.rate_moves(state, actions, ratings)
    best_rating = ratings[0]
    for i in range(len(actions)):
        best_rating = max(best_rating, ratings[i])
    for i, action in enumerate(actions):
        after, row = copy_of(state), rows[i]
        rules.play(after, action)
        row[AT.phase + state.phase] = row[AT.table + state.num_players - 3] = 1
        row[AT.thumb] = max(ratings[i] - best_rating, -12.0) / 4
        row[AT.thumb + 1] = ratings[i] == best_rating
        _describe_clock(after, row)
        _describe_points(after, row)
        _describe_colours(after, row)


@compiled
def _describe_clock(state: State, row: np.ndarray) -> None:
    free, nearly_full, least = 0, 0, CUBES
    for town in members(state.open_towns):
        free += state.slot_count - state.filled[town]
        nearly_full += state.slot_count - state.filled[town] <= 2
    for seat in range(state.num_players):
        least = min(least, state.stock[seat])
    to_fill = state.num_players - rules.full_town_count(state)
    row[AT.clock], row[AT.clock + 1] = least / 8, least < REFILL
    row[AT.clock + 2], row[AT.clock + 3] = free / state.num_players / 8, nearly_full / 3
    row[AT.clock + 4], row[AT.clock + 5] = max(to_fill, 0) / 2, to_fill <= 0
    row[AT.clock + 6] = is_over(state)
    if state.finishes_round and not is_over(state) and (state.ending or to_fill <= 0):
        turns_left = state.num_players - rules.place_in_round(state, state.to_move)
        row[AT.clock + 6] = 1 / (1 + turns_left)
    if state.to_move == 0 and state.phase == rules.INVEST_PHASE:
        row[AT.clock + 7] = rules.cubes_to_invest(state) / 2
    row[AT.skill + state.skill_of[state.character[0]]] = 1
    for character in members(rules.pool(state)):
        row[AT.pool + state.skill_of[character]] += 0.5


@compiled
def _describe_points(state: State, row: np.ndarray) -> None:
    now, when_full = zeros(SEATS, np.int64), zeros(SEATS, np.int64)
    claims = zeros(SEATS, np.int64)
    for town in range(towns.town_count(state)):
        for seat in range(SEATS):
            claims[seat] = towns.claim(state, town, seat)
        for seat in range(state.num_players):
            rank = 0
            for other in range(SEATS):
                rank += claims[other] > claims[seat]
            if claims[seat] > 0:
                now[seat] += towns.payout(state, state.filled[town], rank)
                when_full[seat] += towns.payout(state, state.slot_count, rank)
        _describe_standing(state, town, claims, row)
    for seat in range(state.num_players):
        bonus = towns.colour_bonus(state, state.colour_cubes[seat])
        now[seat] += state.vp[seat] + bonus
        when_full[seat] += state.vp[seat] + bonus
        at = AT.seats + PER_SEAT * seat
        row[at], row[at + 1] = (now[seat] - now[0]) / 8, (when_full[seat] - when_full[0]) / 8
        row[at + 2] = bonus / 10
        _describe_resources(state, seat, row[at + 3 : at + PER_SEAT])
    _describe_race(state, now, row[AT.race :])
    _describe_race(state, when_full, row[AT.race + 3 :])


@compiled
def _describe_race(state: State, points: np.ndarray, out: np.ndarray) -> None:
    opponents, best = state.num_players - 1, 0
    for seat in range(1, state.num_players):
        lead = points[0] - points[seat]
        best = max(best, points[seat])
        out[0] += lead / opponents / 6
        out[1] += lead / (abs(lead) + 2) / opponents * 2
    out[2] = (points[0] - best) / 6


@compiled
def _describe_standing(state: State, town: int, claims: np.ndarray, row: np.ndarray) -> None:
    own, free = claims[0], state.slot_count - state.filled[town]
    strongest = rank = within_reach = 0
    for seat in range(1, SEATS):
        strongest = max(strongest, claims[seat])
        rank += claims[seat] > own
        within_reach += own < claims[seat] < own + ONE_CUBE
    if free == 0:
        row[AT.full_towns] += (rank == 0) / 2
        row[AT.full_towns + 1] += (rank == 1) / 2
        row[AT.full_towns + 2] += within_reach / 2
        return
    lead = min(max((own - strongest) // ONE_CUBE, -3), 2)
    at = AT.open_towns + 3 * (0 if own == 0 else lead + 4)
    row[at] += 0.5
    row[at + 1] += free / state.slot_count
    row[at + 2] += (towns.payout(state, state.filled[town] + 1, 0) + within_reach) / 8


@compiled
def _describe_resources(state: State, seat: int, out: np.ndarray) -> None:
    character, cubes = state.character[seat], state.colour_cubes[seat]
    skill, most, total = state.skill_of[character], 0, 0
    for colour in range(COLOURS):
        most, total = max(most, cubes[colour]), total + cubes[colour]
    out[0], out[1], out[2] = state.hand[seat] / 3, state.stock[seat] / 8, state.stock[seat] < REFILL
    out[3] = min(state.hand[seat], state.invest_of[character]) / 2
    out[4], out[5] = skill == rules.GAINS_CUBES, skill == rules.GAINS_VP
    out[6], out[7] = skill == rules.MOVES, total / 10
    out[8], out[9] = (most * state.colours - total) / 4, state.vp[seat] / 4


@compiled
def _describe_colours(state: State, row: np.ndarray) -> None:
    cubes, most = state.colour_cubes[0], 0
    for colour in range(COLOURS):
        most = max(most, cubes[colour])
    for colour in range(state.colours):
        gap, room = most - cubes[colour], 0
        for town in members(state.open_towns):
            room += (state.colour[town] == colour) * (state.slot_count - state.filled[town])
        row[AT.colours] += (gap == 0) / 2
        row[AT.colours + 1] += (gap == 1 and room > 0) / 2
        row[AT.colours + 2] += gap > room
        row[AT.colours + 3] += gap / (room + 1)
