"""An observation holds all that its seat may see, nothing else, and lies within its bounds."""

import copy
import json
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given

from tests.games.test_naive_agreement import repeatable
from tests.naive.common import TILES, read_board, write_board
from tests.support.singles import (
    advanced,
    every_game,
    every_kind,
    make,
    multiplayer_games,
    started,
    walk,
)
from tests.support.strategies import seeds, town_builders_options

SEATS = {"town66": {"num_players": 3}, "town66_solo": {}, "town_builders": {"num_players": 4}}


def observations(env):
    if hasattr(env, "agents"):
        return [env.observe(agent)["observation"] for agent in env.possible_agents]
    return [env.observation()]


def visible(position, seat):
    """What the rules let `seat` see."""
    view = copy.deepcopy(position)
    for owner, hand in enumerate(view.get("hands", [])):
        hand[:] = sorted(tile if owner == seat else tile[0] for tile in hand)
    for stack in view.get("stacks", []):
        stack[1:] = ["?"] * len(stack[1:])
    return json.dumps(view)


def whole(position):
    return json.dumps(position)


def edited(position, *path, to):
    changed = part = copy.deepcopy(position)
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = to
    return changed


def with_tiles_swapped(position):
    text = json.dumps(position)
    for one, other in combinations(TILES, 2):
        if one[0] == other[0] or one[1] == other[1]:
            yield json.loads(text.replace(one, "@").replace(other, one).replace("@", other))


def town66_edits(position):
    yield from with_tiles_swapped(position)
    for seat, hand in enumerate(position["hands"]):
        yield edited(position, "to_move", to=seat)
        yield edited(position, "hands", seat, to=hand[1:])
    for out in [], [0], [1], [2], [0, 1], [1, 0], [1, 2], [2, 1], [0, 2], [2, 0]:
        yield edited(position, "out", to=out)
    for phase in "place", "discard":
        yield edited(position, "phase", to=phase)
    for exchanges in range(11):
        yield edited(position, "exchanges", to=exchanges)


def solo_edits(position):
    yield from with_tiles_swapped(position)
    town = read_board(position["board"])
    for cell, entry in town.items():
        turned = entry[:2] if entry.endswith("*") else entry + "*"
        yield edited(position, "board", to=write_board(town | {cell: turned}))
    first, second, third = position["stacks"]
    yield edited(position, "stacks", to=[second, first, third])
    yield edited(position, "stacks", to=[first[:-1], second + first[-1:], third])
    yield edited(position, "stacks", to=[first, second[:-1], third + second[-1:]])


def builders_edits(position):
    towns = position["towns"]
    for number, town in enumerate(towns):
        for colour in "red", "blue", "green":
            yield edited(position, "towns", number, "colour", to=colour)
        for key in "cubes", "extension":
            for one, other in combinations(range(len(town[key])), 2):
                cubes = town[key].copy()
                cubes[one], cubes[other] = cubes[other], cubes[one]
                yield edited(position, "towns", number, key, to=cubes)
            shorter = edited(position, "towns", number, key, to=town[key][:-1])
            for target, place in (number, "extension"), (number - 1, key):
                longer = shorter["towns"][target][place] + town[key][-1:]
                yield edited(shorter, "towns", target, place, to=longer)
        for invested in [number], [number, 0], [0, number]:
            yield edited(position, "invested", to=invested)
    for seat, player in enumerate(position["players"]):
        yield edited(position, "to_move", to=seat)
        yield edited(position, "players", seat, "vp", to=player["vp"] + 1)
        richer = player | {"hand": player["hand"] + 1, "stock": player["stock"] - 1}
        yield edited(position, "players", seat, to=richer)
        for name in "patron", "planner", "architect", "banker", "specialist", "broker", "lobbyist":
            yield edited(position, "players", seat, "character", to=name)
    for phase in "skill", "invest", "take":
        yield edited(position, "phase", to=phase)


def starting_points(game):
    positions = [each.position() for each in walk(started(game, seed=1, **SEATS[game]))]
    if game != "town_builders":
        return positions[2], positions[len(positions) // 2]
    crowded = copy.deepcopy(positions[12]) | {"phase": "invest", "to_move": 0, "invested": []}
    for owner in 1, 0, 2, 1, 0:
        crowded["towns"][2]["extension"].append(owner)
        crowded["players"][owner]["stock"] -= 1
    for player, name in zip(
        crowded["players"], ["planner", "broker", "banker", "patron"], strict=True
    ):
        player.update(character=name, hand=player["hand"] + 2, stock=player["stock"] - 2)
    return crowded, crowded | {"to_move": 1}


@every_game
def test_observations_tell_apart_exactly_what_the_seat_can_and_state_tells_apart_all(game):
    edits = {"town66": town66_edits, "town66_solo": solo_edits, "town_builders": builders_edits}
    env, loaded, changed_parts = make(game, **SEATS[game]), {}, set()
    for start in starting_points(game):
        for position in start, *edits[game](start):
            try:
                env.reset(options={"position": position})
            except ValueError:
                continue
            changed_parts |= {key for key in start if position[key] != start[key]}
            loaded[whole(env.position())] = env.position(), observations(env), env.state()
    assert changed_parts == set(start) - {"game"}

    assert len({state.tobytes() for *_, state in loaded.values()}) == len(loaded)
    for seat in range(SEATS[game].get("num_players", 1)):
        pairs = {(visible(each, seat), seen[seat].tobytes()) for each, seen, _ in loaded.values()}
        views, vectors = map(set, zip(*pairs, strict=True))
        assert len(views) == len(pairs), "something hidden shows"
        assert len(vectors) == len(pairs), "something visible is missing"
        assert (len(views) < len(loaded)) == (game != "town_builders")


@multiplayer_games
def test_seats_are_listed_from_the_observers_own(game):
    env = advanced(started(game, num_players=3), 10)
    position, expected = env.position(), observations(env)

    def later(seats):
        return [(seat + 1) % 3 for seat in seats]

    position["to_move"] = later([position["to_move"]])[0]
    holdings = position["hands" if game == "town66" else "players"]
    holdings.insert(0, holdings.pop())
    if game == "town66":
        position["out"] = later(position["out"])
    for town in position.get("towns", []):
        town.update(cubes=later(town["cubes"]), extension=later(town["extension"]))
    env.reset(options={"position": position})
    assert np.array_equal(np.roll(observations(env), -1, axis=0), expected)


@every_kind
def test_the_layout_covers_the_real_vector_and_the_bounds_hold(kind):
    env = started(kind)
    fields = list(env.observation_layout.values())
    assert [field.start for field in fields] == [0, *(field.stop for field in fields[:-1])]
    space = env.observation_space
    space = space("player_0")["observation"] if callable(space) else space
    assert space.shape == (fields[-1].stop,)
    for _ in walk(env):
        assert all(vector.dtype == np.float32 and vector in space for vector in observations(env))
        assert env.state() in env.state_space
    assert all(field.of(env.observation()).shape == field.shape for field in fields)


@pytest.mark.parametrize(("game", "counts"), [("town66", (2, 3, 4)), ("town_builders", (3, 4, 5))])
def test_spaces_are_the_same_for_every_seat_and_player_count(game, counts):
    spaces = [
        (env.observation_space(agent), env.action_space(agent), env.state_space)
        for env in (make(game, num_players=count) for count in counts)
        for agent in env.possible_agents
    ]
    assert all(each == spaces[0] for each in spaces)


@repeatable(max_examples=10)
@given(town_builders_options(), seeds)
def test_town_builders_state_stays_within_bounds_under_any_options(options, seed):
    for env in walk(started("town_builders", seed, **options), seed):
        assert env.state() in env.state_space


@pytest.mark.parametrize("last_round", ["cut", "finish"])
@pytest.mark.parametrize("to_move", [0, 1, 2])
def test_bounds_hold_from_the_highest_vp_through_the_longest_game(last_round, to_move):
    options = {
        "start_cubes": 0,
        "start_vp": [10, 10, 10],
        "last_round": last_round,
        "row_slots": [4] * 8,
        "row_vp": [50] * 8,
        "characters": [{"name": f"c{number}", "invest": 1, "skill": "vp"} for number in range(4)],
    }
    position = started("town_builders", **options).position() | {"to_move": to_move}
    for player in position["players"]:
        player["vp"] = 21
    for env in walk(started("town_builders", position=position, **options)):
        assert env.state() in env.state_space
    position["players"][0]["vp"] = 22
    with pytest.raises(ValueError, match="the vp of seat 0"):
        started("town_builders", position=position, **options)


def test_finishing_the_round_adds_ending_at_the_end_and_changes_nothing_else():
    cut = advanced(started("town_builders"), 10)
    finish = make("town_builders", last_round="finish")
    assert list(finish.observation_layout) == [*cut.observation_layout, "ending", "last_seat"]
    for ending in False, True:
        finish.reset(options={"position": cut.position() | {"ending": ending}})
        views = zip(observations(cut), observations(finish), strict=True)
        for seat, (before, now) in enumerate(views):
            assert now.tolist() == [*before.tolist(), ending, *np.eye(5)[2 - seat]]
    finish.reset()
    assert finish.position()["ending"] is False


@pytest.mark.parametrize(
    ("last_round", "extra", "message"),
    [
        ("cut", {"ending": False}, "unknown key 'ending'"),
        ("finish", {}, "lacks the key 'ending'"),
        ("finish", {"ending": 1}, "ending must be true or false"),
    ],
)
def test_a_position_has_ending_exactly_when_the_round_is_finished(last_round, extra, message):
    position = started("town_builders").position() | extra
    with pytest.raises(ValueError, match=message):
        started("town_builders", position=position, last_round=last_round)


def test_fields_mean_what_their_tables_say():
    board = ["C4 A1* . . . .", *[". . . . . ."] * 5]
    rest = [tile for tile in TILES if tile not in ("C4", "A1")]
    stacks = [rest[:10], rest[10:22], rest[22:]]
    env = started("town66_solo", position={"game": "town66_solo", "board": board, "stacks": stacks})
    seen = {name: field.of(env.observation()) for name, field in env.observation_layout.items()}
    assert np.argwhere(seen["colours"]).tolist() == [[0, 0, 1], [2, 0, 0]]
    assert np.argwhere(seen["shapes"]).tolist() == [[0, 0, 1], [3, 0, 0]]
    assert np.argwhere(seen["face_down"]).tolist() == [[0, 1]]
    assert np.flatnonzero(seen["tops"][0]).tolist() == [0, 6 + 1]
    assert seen["unseen"].sum() == 31
    assert seen["heights"] == pytest.approx([10 / 12, 1, 1])
    assert seen["flips_left"] == pytest.approx([1 / 6])
