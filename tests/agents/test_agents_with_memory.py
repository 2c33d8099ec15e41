"""Players with a memory: `context`, `watch` and `finish`, wherever players are taken."""

import copy
import functools
import pickle
import threading
from collections import defaultdict

import gymnasium
import numpy as np
import pytest

import town_envs
from tests.project.test_examples import run
from tests.support.singles import GYMNASIUM_IDS, future, legal_actions, started
from town_envs.agents import GreedyAgent, as_agent
from town_envs.api.opponents.lineup import LineUp
from town_envs.api.single.base import ONLY_ROW
from town_envs.core.states import States
from town_envs.games import find_game
from town_envs.games.town66 import notation
from town_envs.records import Record


class Diarist:
    """Plays by all that it has heard and seen, so that a wrong memory changes the game."""

    copies = []  # noqa: RUF012
    moves_until_failure = None

    def reset(self, seed):
        self.seed, self.heard, self.seen, self.seats, self.results = seed, [], [], set(), []
        Diarist.copies.append(self)

    def watch(self, seat, move):
        self.heard.append((seat, move))

    def finish(self, rewards):
        self.results.append(rewards)

    def act(self, env):
        if Diarist.moves_until_failure is not None:
            Diarist.moves_until_failure -= 1
            if Diarist.moves_until_failure < 0:
                Diarist.moves_until_failure = None
                raise ZeroDivisionError
        self.seats.add(env.position().get("to_move", 0))
        self.seen.append(env.position())
        legal = legal_actions(env)
        return legal[(self.seed + sum(str((self.heard, self.seen)).encode())) % len(legal)]


class Counter:
    """A function with a context, which checks that `first` marks just each seat's first call."""

    def __init__(self):
        self.decisions = defaultdict(int)

    def __call__(self, observations, masks, context):
        assert (context.game.dtype, context.first.dtype) == (np.int64, np.bool_)
        for game, seat, first in zip(*(part.tolist() for part in context), strict=True):
            assert first == ((game, seat) not in self.decisions)
            self.decisions[game, seat] += 1
        return masks.argmax(axis=1)

    def __deepcopy__(self, memo):
        return self

    @property
    def games(self):
        return {game for game, _ in self.decisions}


@pytest.fixture(autouse=True)
def _no_copies_yet():
    Diarist.copies.clear()
    Diarist.moves_until_failure = None


def as_seen(record, seat):
    def hidden(name):
        verb, *tiles = name.split()
        is_secret = verb in ("discard", "exchange")
        return " ".join([verb, *(tile[0] + "?" if is_secret else tile for tile in tiles)])

    return [(m.seat, m.name if m.seat == seat else hidden(m.name)) for m in record.moves]


def play(envs, steps):
    return [envs.step(envs.sample_actions())[0].tobytes() for _ in range(steps)]


@pytest.mark.parametrize(("game", "seats"), [("town66", 3), ("town_builders", 3)])
def test_each_game_and_seat_has_a_copy_that_hears_every_move(game, seats, tmp_path):
    original = Diarist()
    result = town_envs.evaluate(
        "random", game, against=original, num_players=seats, games=6, record=tmp_path
    )
    assert (vars(original), len(Diarist.copies)) == ({}, 12)
    assert len({each.seed for each in Diarist.copies}) == 12
    copies, paid = iter(Diarist.copies), []
    for number, path in enumerate(sorted(tmp_path.glob("*.json"))):
        for seat in sorted(set(range(seats)) - {number % seats}):
            diarist = next(copies)
            assert (diarist.heard, diarist.seats) == (as_seen(Record.load(path), seat), {seat})
            (rewards,) = diarist.results
        paid.append(rewards[number % seats])
    assert np.mean(paid) == pytest.approx(result.mean)


def test_a_solo_agent_hears_its_own_moves_and_its_score():
    result = town_envs.evaluate(Diarist(), "town66_solo", games=3)
    assert [each.results for each in Diarist.copies] == [[[score]] for score in result.per_deal]
    assert all(len(each.heard) == len(each.seen) for each in Diarist.copies)


def test_what_a_seat_hears_does_not_depend_on_what_is_hidden_from_it():
    """Every move that could have been made, in every reshuffle, is grouped by how it looks."""
    ruleset = find_game("town66").ruleset(num_players=3)
    names, secrets = defaultdict(set), defaultdict(set)
    for seed in range(40):
        env = started("town66", seed, num_players=3)
        for _ in range(seed % 8):
            env.step(legal_actions(env)[0])
        mover = env.position()["to_move"]
        listener = (mover + 1) % 3
        for shuffle in range(12):
            world = env.states.copies(ONLY_ROW)
            world.resample(ONLY_ROW, np.array([shuffle], np.uint64), np.array([listener]))
            for action, name in list(world.legal_moves(0).items())[-6:]:
                game = States(ruleset, 1)
                game.records[:] = world.records
                players = LineUp(game, [as_agent(Diarist())])
                players.restart(ONLY_ROW, np.zeros(1, np.uint64))
                players.apply(ONLY_ROW, np.array([action]))
                verb, *tiles = name.split()
                board = tuple(game.position(0)["board"])
                looks = seed, verb, board, *(tile[0] for tile in tiles)
                names[looks].add(tuple(Diarist.copies[listener - 3].heard))
                secrets[looks].add(name)
    assert {len(heard) for heard in names.values()} == {1}
    assert {looks[1] for looks, each in secrets.items() if len(each) > 1} == {"discard", "exchange"}


def test_a_game_that_hides_things_must_say_how_its_moves_look(monkeypatch):
    monkeypatch.delattr(notation, "move_seen_by_others")
    with pytest.raises(ValueError, match="move_seen_by_others"):
        town_envs.evaluate(Diarist(), "town66")


def test_a_gymnasium_opponent_hears_the_learner_and_the_end():
    env = started("gymnasium town66", opponent=Diarist(), seat=0)
    own, over = [], False
    while not over:
        action = legal_actions(env)[-1]
        own.append(env.action_name(action).split()[0])
        _, reward, over, _, _ = env.step(action)
    (diarist,) = Diarist.copies
    assert [move.split()[0] for seat, move in diarist.heard if seat == 0] == own
    assert diarist.results == [[reward, -reward]]


def test_an_illegal_move_is_not_heard():
    strict = started("gymnasium town66", opponent=Diarist(), seat=0, on_illegal="raise")
    lenient = started("gymnasium town66", opponent=Diarist(), seat=0)
    with pytest.raises(ValueError, match="illegal"):
        strict.step(152)
    with pytest.warns(UserWarning, match="illegal"):
        lenient.step(152)
    assert [(each.heard, each.results) for each in Diarist.copies] == [([], []), ([], [[-1, 0]])]


def test_an_undone_step_is_forgotten():
    envs = gymnasium.make_vec(GYMNASIUM_IDS["town66"], 3, opponent=Diarist())
    envs.reset(seed=0)
    untouched, failures = pickle.loads(pickle.dumps(envs)), 0
    for step in range(24):
        actions = untouched.sample_actions()
        Diarist.moves_until_failure = 1 if step % 3 == 0 else None
        try:
            observations = envs.step(actions)[0]
        except ZeroDivisionError:
            failures += 1
            observations = envs.step(actions)[0]
        Diarist.moves_until_failure = None
        assert np.array_equal(observations, untouched.step(actions)[0])
    assert failures


def test_a_resampled_copys_opponents_remember_nothing_of_the_real_game():
    env = started("gymnasium town66", opponent=Diarist(), seat=1)
    untouched, real = copy.deepcopy(env), Diarist.copies[0]
    heard, clone = real.heard[:], env.resampled(1)
    assert heard and Diarist.copies[-1].heard == []
    assert future(clone) == future(env.resampled(1))
    assert real.heard == heard
    assert future(env) == future(untouched)


def test_a_built_in_agent_can_be_taught_to_watch():
    heard = []

    class Listening(GreedyAgent):
        def watch(self, seat, move):
            heard.append(move)

    town_envs.evaluate(Listening(), "town66_solo", games=1)
    assert len(heard) > 15


def test_a_watcher_that_cannot_be_copied_is_told_so():
    diarist = Diarist()
    diarist.lock = threading.Lock()
    with pytest.raises(ValueError, match=r"Diarist has watch.*__deepcopy__"):
        town_envs.evaluate(diarist, "town66")


def test_context_numbers_an_evaluations_games_and_names_the_seats():
    counter = Counter()
    town_envs.evaluate(counter, "town66", against="random", num_players=3, games=210)
    seats = sorted(seat for _, seat in counter.decisions)
    assert (len(counter.games), seats) == (210, sorted([0, 1, 2] * 70))


def test_no_game_number_comes_twice_across_environments_resets_and_copies():
    counter = Counter()
    for mode in "sync", "vector_entry_point":
        envs = gymnasium.make_vec(GYMNASIUM_IDS["town66"], 2, mode, opponent=counter, seat=1)
        envs.reset(seed=0)
        envs.reset(seed=0)
    assert len(counter.games) == 8
    play(envs, 40)
    assert len(counter.games) >= 12
    future(started("gymnasium town66", opponent=counter, seat=1).resampled(0))


def test_only_a_parameter_called_context_is_given_one():
    def by_keyword(observations, masks, *, context):
        given.append(context)
        return masks.argmax(axis=1)

    def anything(*arguments, **keywords):
        given.append(keywords)
        return arguments[1].argmax(axis=1)

    def first_given(player):
        given.clear()
        town_envs.evaluate(player, "town66_solo", games=1)
        return given[0]

    given = []
    assert first_given(by_keyword).first.tolist() == [True]
    assert first_given(functools.partial(by_keyword, context="mine")) == "mine"
    assert first_given(anything) == {}


def test_driven_by_hand_a_game_lasts_until_the_agent_is_reset():
    agent, env = as_agent(counter := Counter()), started("town66")
    for _ in range(2):
        agent.reset(0)
        for _ in range(4):
            env.step(agent.act(env))
    assert (len(counter.games), len(counter.decisions)) == (2, 4)
    games = town_envs.batch("town66", 2)
    games.reset()
    with pytest.raises(ValueError, match="has a memory"):
        agent.act_batch(games)


def test_a_vector_environments_games_have_the_opponents_that_single_ones_do():
    settings = {"opponent": Diarist(), "num_players": 3}
    native = gymnasium.make_vec(GYMNASIUM_IDS["town66"], 3, **settings)
    stock = gymnasium.make_vec(GYMNASIUM_IDS["town66"], 3, "sync", **settings)
    for envs in native, stock:
        envs.reset(seed=[4, 5, 6])
    for _ in range(25):
        actions = native.sample_actions()
        assert np.array_equal(native.step(actions)[0], stock.step(actions)[0])
    assert sum(bool(each.results) for each in Diarist.copies) >= 12
    assert all(len(each.seats) <= 1 for each in Diarist.copies)


@pytest.mark.slow
def test_the_recurrent_example_learns():
    pytest.importorskip("torch")
    shown = run("recurrent_policy.py")
    assert float(shown["wins after"]) > max(float(shown["wins before"]), 0.5) + 0.15
