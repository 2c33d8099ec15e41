"""Version 1 of the move features of Town Builders.

The features describe a move by a forecast of how the game would end after it. Many swaps of two
cubes have no effect on the game, and the network scores only one such swap. Checkpoints depend on
every number here, so a change needs a new version in a new file.
"""

import numpy as np

from town_envs.core.layout import Layout
from town_envs.core.state import is_over
from town_envs.games.town_builders import rules, towns
from town_envs.games.town_builders.ai import views
from town_envs.games.town_builders.ai.forecast import colours, majorities
from town_envs.games.town_builders.ai.forecast.majorities import BY_SEAT, Standings
from town_envs.games.town_builders.ai.forecast.turns import Turns, cubes_until_full, forecast_turns
from town_envs.games.town_builders.options import SKILLS
from town_envs.games.town_builders.rules import REFILL, SWAP
from town_envs.games.town_builders.towns import SEATS, TOWNS
from town_envs.jit import State, compiled
from town_envs.jit.bits import lowest, members, only, size
from town_envs.jit.stack import copy_of, zeros
from town_envs.jit.vectors import Vector, all_of, flags, larger, load, smaller, total

OF_A_SEAT = Layout(
    (
        "points",
        (2,),
        "the seat's lead over the mover, now and in the forecast; for the mover, its points",
    ),
    ("towns", (2,), "the towns that the seat leads, and the places that one more cube would gain"),
    (
        "bonus",
        (3,),
        "the colour bonus now, the best reachable bonus, and the cubes needed to equalise three "
        "colours",
    ),
    (
        "next_bonus",
        (2,),
        "near the end: the best bonus after the seat's next turn, and the share of moves that "
        "reach it",
    ),
    (
        "broker",
        (2,),
        "near the end: the bonus that a broker could take away, and the probability of that",
    ),
    (
        "cubes",
        (4,),
        "the seat's cubes: in its top three colours, in hand, to place next turn, and to place "
        "in all",
    ),
    (
        "turns",
        (4,),
        "the probabilities of one and of two more turns, the seat's stock, and how low that "
        "stock is",
    ),
    (
        "skill",
        (3,),
        "whether the seat's character gains cubes, moves a cube, or invests cube by cube",
    ),
)
LAYOUT = Layout(
    ("phase", (3,), "the phase in which the move is made"),
    ("table", (3,), "one-hot: three, four or five players"),
    ("skill", (len(SKILLS),), "one-hot: the skill of the mover's character"),
    ("pool", (len(SKILLS),), "the skills of the characters in the pool"),
    ("turns", (5,), "one-hot: the mover has at most 0, 1, 2, 3, or 4 or more turns left"),
    ("clock", (7,), "how close the game is to each of its endings"),
    (
        "race",
        (2, 4),
        "the mover's leads and probabilities of finishing ahead: now, and in the forecast",
    ),
    (
        "leads",
        (6, 2),
        "for each of six sizes of the mover's lead: the open towns with at least that lead, and "
        "their free slots",
    ),
    (
        "places",
        (4,),
        "the towns in which the mover has no cube, is second, owns the last cube, or could be "
        "overtaken",
    ),
    ("gaps", (3, 4), "one-hot: how far the mover's second and third colours are behind its first"),
    (
        "slack",
        (4,),
        "the mover's future cubes beyond those needed to equalise its colours, and their "
        "remainder modulo 3",
    ),
    (
        "colours",
        (2,),
        "the gaps between the mover's colours, compared with the free slots to close them",
    ),
    (
        "seats",
        (SEATS, OF_A_SEAT.size),
        "each seat's points and prospects, starting with the mover",
    ),
)
AT, OF, PER_SEAT = LAYOUT.starts(), OF_A_SEAT.starts(), OF_A_SEAT.size

turn_to_mover, restore = views.turn_to_mover, views.restore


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
    """Return whether swapping the cubes in two slots of a town can affect the game.

    It can if it changes the order of the players' earliest cubes there, which breaks ties, or the
    owner of the town's last cube, which the skill `move` can take away.
    """
    ahead = state.slots[town, towns.owner_of(state, town, first)]
    behind = state.slots[town, towns.owner_of(state, town, second)]
    if ahead == behind:
        return False
    both = only(first) | only(second)
    comes_sooner = lowest(behind) >= min(first + 2, second)
    moves_a_first_cube = comes_sooner or lowest(ahead ^ both) != lowest(ahead)
    return bool(moves_a_first_cube or second == state.filled[town] - 1)


@compiled
def describe_moves(state: State, actions: np.ndarray, rows: np.ndarray) -> None:
    for i, action in enumerate(actions):
        after, row = copy_of(state), rows[i]
        rules.play(after, action)
        row[AT.phase + state.phase] = row[AT.table + state.num_players - 3] = 1
        turns = Turns(
            zeros(SEATS, np.int64),
            zeros(SEATS, np.int64),
            zeros(SEATS, np.int64),
            zeros(SEATS, np.int64),
            zeros(SEATS, np.int64),
            zeros(SEATS, np.float64),
            zeros(SEATS, np.float64),
        )
        now, in_the_end = zeros(SEATS, np.float64), zeros(SEATS, np.float64)
        is_late = _describe_clock(after, turns, row)
        _describe_towns(after, turns, now, in_the_end, row)
        _describe_colours(after, turns, is_late, now, in_the_end, row)
        _describe_resources(after, turns, now, in_the_end, row)
        _describe_race(after, turns, now, 0, row)
        _describe_race(after, turns, in_the_end, 1, row)


@compiled
def _describe_clock(state: State, turns: Turns, row: np.ndarray) -> bool:
    """Write features of how soon the game will end, and fill in `turns`.

    Return whether at most about two rounds are left.
    """
    fewest, if_spread = cubes_until_full(state)
    forecast_turns(state, 0.3 * fewest + 0.7 * if_spread, turns)
    rounds = 0.0
    for seat in range(state.num_players):
        rounds += turns.most[seat] / state.num_players
    row[AT.turns + min(turns.most[0], 4)] = 1
    row[AT.clock], row[AT.clock + 1], row[AT.clock + 2] = is_over(state), state.ending, rounds / 4
    row[AT.clock + 3], row[AT.clock + 4] = min(fewest, 12) / 6, min(if_spread, 24) / 8
    row[AT.clock + 5] = if_spread / state.num_players / 8
    row[AT.clock + 6] = state.to_move == 0 and state.phase == rules.INVEST_PHASE
    return bool(rounds <= 2 or if_spread <= 5 * state.num_players)


@compiled
def _describe_towns(
    state: State, turns: Turns, now: np.ndarray, in_the_end: np.ndarray, row: np.ndarray
) -> None:
    free, is_open, coming = majorities.free_slots(state), flags(state.open_towns), 0
    for seat in range(state.num_players):
        coming += turns.cubes[seat]
    more = smaller(free, coming / max(size(state.open_towns), 1))
    shares = more / max(coming, 1)
    standings = Standings(
        zeros(BY_SEAT, np.float32),
        zeros(BY_SEAT, np.float32),
        zeros(BY_SEAT, np.float32),
        zeros(BY_SEAT, np.float32),
        zeros(BY_SEAT, np.float32),
    )
    majorities.rank(state, turns.cubes, shares, standings)
    rows, last_rows = majorities.rows_after(state, all_of(0)), majorities.rows_after(state, more)
    for seat in range(state.num_players):
        is_there, at = load(standings.cubes, seat) > 0, AT.seats + PER_SEAT * seat
        will_be = larger(is_there, smaller(shares * turns.cubes[seat], 1))
        now[seat] = majorities.majority_payout(state, is_there, rows - load(standings.ranks, seat))
        in_the_end[seat] = majorities.majority_payout(
            state, will_be, last_rows - load(standings.likely_ranks, seat)
        )
        row[at + OF.towns] = total(load(standings.leads, seat) > 0) / 2
        row[at + OF.towns + 1] = total(is_open * load(standings.within_reach, seat)) / 4
    _describe_own_places(state, standings, free, row)


@compiled
def _describe_own_places(state: State, standings: Standings, free: Vector, row: np.ndarray) -> None:
    is_there, lead, rank = (
        load(standings.cubes, 0) > 0,
        load(standings.leads, 0),
        load(standings.ranks, 0),
    )
    for level in range(6):
        is_ahead = is_there * (lead > (level - 3 if level else -100))
        row[AT.leads + 2 * level] = total(is_ahead * (free > 0)) / 3
        row[AT.leads + 2 * level + 1] = total(is_ahead * free) / state.slot_count
    row[AT.places] = (towns.town_count(state) - total(is_there)) / 3
    row[AT.places + 1] = total(is_there * ((rank > 0) - (rank > 1))) / 2
    row[AT.places + 2] = size(colours.towns_with_last_cube(state, 0)) / 2
    row[AT.places + 3] = total((lead > 0) - (lead > 1)) / 2


@compiled
def _describe_colours(
    state: State,
    turns: Turns,
    is_late: bool,
    now: np.ndarray,
    in_the_end: np.ndarray,
    row: np.ndarray,
) -> None:
    free = 0
    for town in members(state.open_towns):
        free += (state.slot_count - state.filled[town]) * colours.one_of(state.colour[town])
    for seat in range(state.num_players):
        tally, at = colours.tally_of(state, seat), AT.seats + PER_SEAT * seat
        first, second, third = colours.top_three(tally)
        bonus, to_level = colours.bonus_of(state, tally), 2 * first - second - third
        best = colours.best_in_time(state, tally, turns.cubes[seat], free)
        row[at + OF.bonus], row[at + OF.bonus + 1] = bonus / 10, best / 10
        row[at + OF.bonus + 2], row[at + OF.cubes] = (
            min(to_level, 6) / 3,
            (first + second + third) / 8,
        )
        likely = 0.85 * best + 0.15 * bonus
        if is_late:
            likely = _describe_last_turns(state, turns, seat, bonus, likely, row[at:])
        now[seat] += bonus
        in_the_end[seat] += likely
        if seat == 0:
            slack = turns.cubes[0] - to_level
            row[AT.gaps + 4 * min(first - second, 2) + min(first - third, 3)] = 1
            row[AT.slack], row[AT.slack + 1 + slack % 3] = slack / 8, slack >= 0
            for colour in range(state.colours):
                gap, room = first - colours.count_of(tally, colour), colours.count_of(free, colour)
                row[AT.colours] += gap > room
                row[AT.colours + 1] += gap / (room + 1)


@compiled
def _describe_last_turns(
    state: State, turns: Turns, seat: int, bonus: int, in_time: float, row: np.ndarray
) -> float:
    """Write features of the colour bonus that a player can gain or lose in their last turns.

    Return the player's expected final bonus. `bonus` is the bonus now, and `in_time` is the
    estimate for a player who has at least two more turns.
    """
    one, two, best, ways = turns.has_one[seat], turns.has_two[seat], 0, 0.0
    if turns.most[seat] > 0:
        must_take = turns.wait[seat] == state.num_players
        is_begun = turns.wait[seat] == 0 and state.phase == rules.INVEST_PHASE
        for character in members(rules.pool(state) if must_take else only(state.character[seat])):
            hand = turns.hand[seat]
            if must_take and state.skill_of[character] == rules.GAINS_CUBES:
                hand += min(max(state.stock[seat] - REFILL, 0), REFILL)
            reached, share = colours.best_in_a_turn(state, seat, character, hand, is_begun)
            ways = max(ways * (reached <= best), share * (reached >= best))
            best = max(best, reached)
        row[OF.next_bonus], row[OF.next_bonus + 1] = best / 10, 2 * ways
    loss, danger = bonus - colours.worst_after_a_move(state, seat), 0.0
    for opponent in range(state.num_players):
        has_moved = turns.wait[opponent] == 0 and state.phase != rules.SKILL_PHASE
        holds = turns.wait[opponent] < state.num_players and not has_moved
        if opponent != seat and holds and state.skill_of[state.character[opponent]] == rules.MOVES:
            is_done = 1 - (two if turns.wait[opponent] > turns.wait[seat] else one)
            danger = max(danger, turns.has_one[opponent] * is_done)
    row[OF.broker], row[OF.broker + 1] = loss * (1 - one) / 5, 2 * danger
    return float((1 - one) * (bonus - 0.6 * danger * loss) + (one - two) * best + two * in_time)


@compiled
def _describe_resources(
    state: State, turns: Turns, now: np.ndarray, in_the_end: np.ndarray, row: np.ndarray
) -> None:
    row[AT.skill + state.skill_of[state.character[0]]] = 1
    for character in members(rules.pool(state)):
        row[AT.pool + state.skill_of[character]] += 0.5
    for seat in range(state.num_players):
        at, skill = AT.seats + PER_SEAT * seat, state.skill_of[state.character[seat]]
        is_due = (skill == rules.GAINS_VP) & (0 < turns.wait[seat] < state.num_players)
        now[seat] += state.vp[seat]
        in_the_end[seat] += state.vp[seat] + is_due * turns.has_one[seat]
        row[at + OF.cubes + 1], row[at + OF.cubes + 2] = (
            state.hand[seat] / 3,
            turns.cubes_next[seat] / 2,
        )
        row[at + OF.cubes + 3] = turns.cubes[seat] / 6
        row[at + OF.turns], row[at + OF.turns + 1] = turns.has_one[seat], turns.has_two[seat]
        row[at + OF.turns + 2] = state.stock[seat] / 8
        row[at + OF.turns + 3] = max(3 - state.stock[seat] // REFILL, 0) / 2
        row[at + OF.skill], row[at + OF.skill + 1] = (
            skill == rules.GAINS_CUBES,
            skill == rules.MOVES,
        )
        row[at + OF.skill + 2] = skill in (rules.ANYWHERE, rules.SAME_TOWN)


@compiled
def _describe_race(
    state: State, turns: Turns, points: np.ndarray, which: int, row: np.ndarray
) -> None:
    opponents, best, first, at = state.num_players - 1, points[1], 1.0, AT.race + 4 * which
    row[AT.seats + OF.points + which] = points[0] / 20
    for seat in range(1, state.num_players):
        lead = points[0] - points[seat] + (state.hand[0] - state.hand[seat]) / 50
        variance = 0.001 + 4 * which * (turns.cubes[0] + turns.cubes[seat]) + (not is_over(state))
        ahead = lead / np.sqrt(lead * lead + variance)
        best, first = max(best, points[seat]), first * (1 + ahead) / 2
        row[AT.seats + PER_SEAT * seat + OF.points + which] = -lead / 6
        row[at] += lead / opponents / 4
        row[at + 1] += 2 * ahead / opponents
    row[at + 2], row[at + 3] = (points[0] - best) / 4, 2 * first
