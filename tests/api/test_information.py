"""Information states, the option `history`, `state(seat)`, and worlds that the past allows."""

import copy
import json
import random
from collections import Counter
from itertools import combinations, product

import gymnasium
import numpy as np
import pytest

import town_envs
from tests.games.test_naive_agreement import assert_distributed
from tests.games.test_observations import visible
from tests.naive import town66 as naive
from tests.naive.common import TILES
from tests.support.singles import advanced, every_game, every_kind, make, started, walk
from town_envs.games.town66 import resampling

SEATS = {"town66": 3, "town66_solo": 1, "town_builders": 3}


def table(game, seed=0, **options):
    return started(
        game, seed, **({"num_players": SEATS[game]} if SEATS[game] > 1 else {}), **options
    )


def eager_move(env, rng):
    """Exchanges and discards are what a seat can learn from."""
    moves = env.legal_moves()
    wanted = [a for a, name in moves.items() if name.startswith("exchange")]
    return rng.choice(wanted if wanted and rng.random() < 0.9 else list(moves))


def seen_so_far(env, seat, actions):
    """What a person in that seat would have written down: each view, and each move as shown."""
    notes = [visible(env.position(), seat)]
    for action in actions:
        verb, *words = env.action_name(action).split()
        if verb in ("exchange", "discard") and env.position()["to_move"] != seat:
            words = [tile[0] for tile in words]
        env.step(action)
        notes += [verb, *words, visible(env.position(), seat)]
    return tuple(notes)


@every_game
def test_two_games_give_one_string_exactly_when_the_seat_cannot_tell_them_apart(game):
    start, seat, pairs, games = advanced(table(game), 6), 0, set(), set()
    for number in range(300):
        rng = random.Random(number % 10)
        position = start.resampled(number % 149).position()
        env = table(game, number % 3, position=position)
        trial, actions = copy.deepcopy(env), []
        while len(actions) < 1 + number % 5 and trial.legal_moves():
            actions.append(rng.choice(list(trial.legal_moves())[-3:]))
            trial.step(actions[-1])
        notes = seen_so_far(env, seat, actions)
        pairs.add((notes, env.information_state(seat)))
        games.add((json.dumps(position), *actions, json.dumps(env.position())))
    notes, strings = map(set, zip(*pairs, strict=True))
    assert len(notes) == len(pairs) == len(strings) >= 10
    assert (len(games) > len(pairs)) == (game != "town_builders")


@every_game
def test_each_move_adds_a_line_and_changes_none(game):
    env, before = table(game, 4), None
    for _ in walk(env):
        now = [env.information_state(seat).split("\n") for seat in range(SEATS[game])]
        assert before in (None, [lines[:-1] for lines in now])
        before = now
    env.reset()
    assert "\n" not in env.information_state(0)


def test_a_loaded_position_has_no_history_and_keeps_its_count_of_exchanges():
    position, strings = advanced(table("town66"), 2).position(), set()
    for exchanges in 0, 3:
        env = table("town66", position=position | {"exchanges": exchanges})
        assert "\n" not in env.information_state(0)
        env.step(min(env.legal_moves()))
        strings.add(env.information_state(0))
    assert len(strings) == 2


@every_kind
def test_copies_keep_the_information_state(kind):
    env = advanced(started(kind, 1), 3)
    assert env.information_state().count("\n") >= 3
    for clone in env.resampled(1), copy.deepcopy(env):
        assert clone.information_state() == env.information_state()
        clone.step(min(clone.legal_moves()))
        assert clone.information_state(0) != env.information_state(0)


@every_game
def test_an_object_is_handed_its_own_past(game):
    class Counting:
        def reset(self, seed):
            self.last = ""

        def act(self, env):
            now = env.information_state()
            assert now.startswith(self.last) and now != self.last
            self.last = now
            return min(env.legal_moves())

    assert town_envs.evaluate(Counting(), game, games=2, quiet=True).games >= 2


def parsed(env, seat):
    first, *lines = env.information_state(seat).split("\n")
    moves = [line.split(": ")[1].partition(", draws ") for line in lines]
    return json.loads(first.split(" sees ")[1]), [(move, drawn.split()) for move, _, drawn in moves]


def after(position, move, drawn, options):
    hand = position["hands"][position["to_move"]]
    outcome = [tile for tile in hand if tile not in move.split()] + drawn
    return naive.after(position, move, options, {"hands": [outcome] * 4})


def assert_it_could_have_happened(env):
    """Every seat's own account of the game, replayed by the plain rules."""
    accounts = [parsed(env, seat) for seat in range(env.options["num_players"])]
    position = accounts[0][0] | {
        "hands": [start["hands"][n] for n, (start, _) in enumerate(accounts)]
    }
    dealt = [tile for hand in position["hands"] for tile in hand]
    assert len(set(dealt)) == len(dealt) and not set(dealt) & set(
        " ".join(position["board"]).split()
    )
    for number in range(len(accounts[0][1])):
        move, drawn = accounts[position["to_move"]][1][number]
        assert move in naive.legal_moves(position, env.options)
        position = after(position, move, drawn, env.options)
    assert position == env.position()


@pytest.mark.parametrize("seats", [2, 3, 4])
def test_every_world_has_a_legal_past_that_looks_the_same_and_owes_nothing_to_the_true_one(seats):
    for seed in range(12):
        env, rng = started("town66", seed, num_players=seats, history=8), random.Random(seed)
        while env.legal_moves():
            if rng.random() < 0.2:
                world = env.resampled(seed)
                assert world.information_state() == env.information_state()
                assert_it_could_have_happened(world)
                mover = env.agent_selection
                seat = env.possible_agents.index(mover)
                assert np.array_equal(world.state(seat)[:-144], env.observation())
                again, first = world.resampled(99), env.resampled(99)
                for other in range(seats):
                    assert again.information_state(other) == first.information_state(other)
            env.step(eager_move(env, rng))


def pasts(env, seat):
    """By enumeration: how many pasts that look the same to the seat end in each set of hands."""
    start, moves = parsed(env, seat)
    unseen = [tile for tile in TILES if tile not in json.dumps(start)]

    def like(backs, among):
        if "?" not in "".join(backs):
            return [backs] * (set(backs) <= set(among))
        picks = map(list, combinations(sorted(among), len(backs)))
        return [pick for pick in picks if [f"{tile[0]}?" for tile in pick] == backs]

    hands = product(
        *(like(hand, unseen if "?" in "".join(hand) else hand) for hand in start["hands"])
    )
    counts = Counter(
        json.dumps(start | {"hands": each})
        for each in hands
        if len({tile for hand in each for tile in hand}) == sum(map(len, each))
    )
    for seen, drawn in moves:
        earlier, counts = counts, Counter()
        for text, count in earlier.items():
            position = json.loads(text)
            for move in naive.legal_moves(position, env.options):
                verb, *words = move.split()
                if seen in (move, " ".join([verb, *(f"{word[0]}?" for word in words)])):
                    for tiles in like(drawn, naive.bag(position) + words * (verb == "exchange")):
                        counts[json.dumps(after(position, move, tiles, env.options))] += count
    return {json.dumps(json.loads(text)["hands"]): count for text, count in counts.items()}


def short_games(seats):
    """From late positions, so that the pasts are few."""
    for seed in range(1000):
        env, rng = started("town66", seed, num_players=seats), random.Random(seed)
        while env.legal_moves() and len(naive.bag(env.position())) > 9 - seats:
            env.step(152 if 152 in env.legal_moves() else min(env.legal_moves()))
        if env.legal_moves():
            env.reset(options={"position": env.position()})
            for _ in range(7):
                if env.legal_moves():
                    env.step(eager_move(env, rng))
            if env.legal_moves() and "exchange " in env.information_state():
                yield env


@pytest.mark.parametrize("seats", [2, 3])
def test_worlds_come_as_often_as_chance_implies(seats):
    uneven = 0
    for env, _ in zip(short_games(seats), range(12), strict=False):
        expected = pasts(env, env.position()["to_move"])
        if 1 < len(expected) <= 150:
            worlds = [env.resampled(seed).position()["hands"] for seed in range(2000)]
            assert_distributed(list(map(json.dumps, worlds)), expected)
            uneven += len(set(expected.values())) > 1
    assert uneven


def test_a_past_too_unlikely_to_be_drawn_whole_is_repaired():
    """Seat 1 draws its sixes back 25 times, and a rewind may each time put back the wrong F."""
    position = started("town66").position() | {"board": ["A1 . . . . .", *[". . . . . ."] * 5]}
    position |= {"hands": [["B1", "B2"], ["D6", "E6", "F1", "F6"]], "to_move": 1}
    env, chances = started("town66", position=position, max_exchanges=100), iter(range(10**6))
    while True:
        trial = copy.deepcopy(env)
        trial.states.records["rng_key"] = rng_key = next(chances)
        trial.step(trial.action_id("exchange D6 E6 F6"))
        if trial.position()["hands"] == position["hands"]:
            break
    for _ in range(25):
        env.states.records["rng_key"] = rng_key
        env.step(env.action_id("exchange D6 E6 F6"))
    env.step(min(env.legal_moves()))
    env.step(env.action_id("keep"))
    assert 1000 * resampling.EXACT_TRIES < 2**25
    worlds = [env.resampled(seed) for seed in range(5)]
    for world in worlds:
        assert_it_could_have_happened(world)
    assert len({json.dumps(world.position()) for world in worlds}) > 1


def test_a_batch_never_gives_an_opponent_what_the_mover_has_just_returned_even_from_snapshots():
    games, worlds = (town_envs.batch("town66", 2000, seed=seed) for seed in (0, 1))
    step = games.reset()
    can = step.action_mask[:, 144:148].any(axis=1)
    actions = 144 + step.action_mask[:, 144:148].argmax(axis=1)
    rows = np.flatnonzero(can).tolist()
    returned = [games.action_name(row, actions[row]).split()[1:] for row in rows]
    games.step(actions, can)
    worlds.restore(games.snapshot())
    worlds.resample(0)
    hands = [worlds.position(row)["hands"][1] for row in rows]
    assert len(rows) > 100 and not any(
        set(a) & set(b) for a, b in zip(hands, returned, strict=True)
    )
    assert hands != [games.position(row)["hands"][1] for row in rows]


def test_history_shows_the_latest_moves_as_each_seat_saw_them_and_changes_nothing_else():
    env, plain, rng, moves = table("town66", 3, history=6), table("town66", 3), random.Random(3), []
    kinds = ["place", "exchange", "discard", "keep", "retire"]
    while env.legal_moves():
        action = eager_move(env, rng)
        moves.insert(0, (env.position()["to_move"], *env.action_name(action).split()))
        env.step(action)
        plain.step(action)
        for seat, agent in enumerate(env.possible_agents):
            expected = np.zeros((6, 21), np.float32)
            for row, (mover, verb, *words) in zip(expected, moves, strict=False):
                row[[(mover - seat) % 3, 4 + kinds.index(verb)]] = 1
                for colour, shape in set(words) & set(TILES):
                    row[9 + "ABCDEF".index(colour)] = 1
                    row[14 + int(shape)] = mover == seat or verb == "place"
            whole = [*plain.observe(agent)["observation"], *expected.flat]
            assert env.observe(agent)["observation"].tolist() == whole
    assert {verb for _, verb, *_ in moves} == set(kinds)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_a_batch_shows_the_history_that_a_single_environment_does(dtype):
    games, env = (
        town_envs.batch("town66", seed=5, history=64, dtype=dtype),
        make("town66", history=64),
    )
    step, scale = games.reset(), 255 if dtype == np.uint8 else 1
    env.reset(seed=5)
    while not step.terminated[0]:
        assert np.array_equal(step.observation[0, 555:], scale * env.observation()[555:])
        actions = games.sample_actions()
        step = games.step(actions)
        env.step(actions[0])
    last = env.observe("player_1")["observation"]
    assert np.array_equal(games.final_observation(0, 1)[555:], scale * last[555:])
    assert not step.observation[0, 555:].any()


def test_state_is_any_seats_observation_and_then_the_hands_from_its_own():
    env = advanced(table("town66", history=2), 7)
    games = town_envs.batch("town66", 3, num_players=3)
    games.reset(positions=[env.position()] * 3)
    for seat in range(3):
        state, hands = env.state(seat), env.position()["hands"]
        assert np.array_equal(state[:-144], env.observe(f"player_{seat}")["observation"])
        held = [[TILES[n] for n in np.flatnonzero(hand)] for hand in state[-144:].reshape(4, 36)]
        assert held == [*hands[seat:], *hands[:seat], []]
        assert np.array_equal(games.state([0, 1, 2])[seat, -144:], state[-144:])
        assert np.array_equal(games.state(seat)[0], games.state([0, 1, 2])[seat])
    assert np.array_equal(env.state(), env.state(0))
    for call in env.state, env.information_state, games.state:
        with pytest.raises(ValueError, match="seat"):
            call(3)


def test_a_vector_environment_and_a_data_set_give_the_players_own_state():
    envs = gymnasium.make_vec("town_envs:Town66-v0", 8, num_players=3, history=3)
    observations = envs.reset(seed=0)[0]
    assert np.array_equal(envs.unwrapped.state()[:, :-144], observations)
    assert np.array_equal(envs.unwrapped.state(1), envs.unwrapped.call("state", 1))
    data = town_envs.collect("greedy", "town66", games=2, states=True, quiet=True)
    assert np.array_equal(data["state"][:, :-144], data["observation"])
    own = data["state"][:, -144:-108].sum(axis=1)
    assert np.array_equal(own, data["observation"][:, 432:480].sum(axis=1) / 2)


@pytest.mark.parametrize("game", ["town66", "town66_solo"])
def test_one_seed_renames_states_as_it_does_observations(game):
    games = town_envs.batch(game, 50, seed=0, **({"history": 4} if game == "town66" else {}))
    step = games.reset()
    for _ in range(5):
        step = games.step(games.sample_actions())
    seen, actions = town_envs.symmetric(games, step.observation, 1)
    states, same = town_envs.symmetric(games, games.state(step.to_move), 1)
    assert np.array_equal(states[:, : seen.shape[1]], seen) and np.array_equal(actions, same)
    fields = {name: field.of(states) for name, field in games.ruleset.state_layout.items()}
    if game == "town66_solo":
        assert np.array_equal(fields["stacks"][:, :, 0], fields["tops"])
        return
    hand = np.einsum("nic,nis->ncs", fields["hand"][..., :6], fields["hand"][..., 6:])
    assert np.array_equal(fields["hands"][:, 0], hand)
    placed = fields["history"] * fields["history"][..., 4:5]
    tiles = np.einsum("nic,nis->ncs", placed[..., 9:15], placed[..., 15:])
    assert tiles.any() and not (tiles * (fields["unseen"] + hand)).any()


@every_kind
def test_a_deep_copy_takes_along_what_a_user_attached_and_the_generators(kind):
    env = started(kind)
    env.notes = [[1]]
    space = env.action_space("player_0") if hasattr(env, "agents") else env.action_space
    space.seed(1)
    clone = copy.deepcopy(copy.deepcopy(env))
    clone.notes[0].append(2)
    other = clone.action_space("player_0") if hasattr(env, "agents") else clone.action_space
    assert env.notes == [[1]]
    assert [other.sample() for _ in range(9)] == [space.sample() for _ in range(9)]
    if not hasattr(env, "agents"):
        assert clone.np_random.random() == env.np_random.random()
