"""One seat against opponents, in the single and the vector environment."""

import copy
import warnings

import gymnasium
import numpy as np
import pytest

from tests.games.test_naive_agreement import assert_uniform
from tests.naive import RULES
from tests.naive.common import final_rewards
from tests.support.singles import (
    GYMNASIUM_IDS,
    advanced,
    every_lineup,
    future,
    legal_actions,
    make,
    multiplayer_games,
    started,
    step,
    walk,
)
from town_envs.agents import GreedyAgent, RandomAgent

# Seat 0 fills five of the eight one-slot towns at once.
OVER_AT_ONCE = {
    "num_players": 5,
    "start_cubes": 10,
    "row_slots": [1],
    "row_vp": [1],
    "characters": [{"name": f"c{number}", "invest": 6, "skill": "none"} for number in range(6)],
}


class Opponent:
    """Plays at random, notes what it is shown, and fails when told to."""

    def __init__(self):
        self.seeds, self.shown, self.moves_until_failure = [], [], None

    def reset(self, seed):
        self.seeds.append(seed)
        self.rng = np.random.RandomState(seed)

    def act(self, env):
        if self.moves_until_failure is not None:
            self.moves_until_failure -= 1
            if self.moves_until_failure < 0:
                self.moves_until_failure = None
                raise ZeroDivisionError("the opponent's own fault")
        self.shown.append(env.unwrapped.position())
        return self.choose(env)

    def choose(self, env):
        return self.rng.choice(legal_actions(env))


class Forgetful(Opponent):
    """Takes its chance from the copy that it is handed, so that it has no state to lose."""

    def choose(self, env):
        return env.action_space(env.agent_selection).sample(env.action_masks())


@every_lineup
def test_the_player_moves_for_its_seat_and_is_paid_that_seats_result(game, num_players):
    env = make(f"gymnasium {game}", num_players=num_players)
    for seed in range(6):
        observation, _ = env.reset(seed=seed)
        rewards, terminated = [], False
        while not terminated:
            position = env.position()
            assert position["to_move"] == env.seat
            same = started(game, position=position, num_players=num_players)
            assert np.array_equal(observation, same.observation())
            observation, reward, terminated, _, info = env.step(legal_actions(env)[-1])
            rewards.append(reward)
        ranks = RULES[game].ranks(env.position(), env.options)
        assert not any(rewards[:-1])
        assert rewards[-1] == pytest.approx(final_rewards(ranks, "rank")[env.seat])
        assert not info["action_mask"].any()


def test_the_seat_is_random_unless_it_is_fixed():
    def seats(env):
        return [env.seat for _ in range(150) if env.reset()]

    assert_uniform(seats(started("gymnasium town66", num_players=3)), range(3))
    assert set(seats(started("gymnasium town66", num_players=3, seat=2))) == {2}


def test_an_opponent_object_is_shown_only_resampled_copies():
    opponent = Opponent()
    env = started("gymnasium town66", opponent=opponent, seat=1)
    leaks = 0
    for seed in range(30):
        opponent.shown.clear()
        env.reset(seed=seed)
        hand, guess = env.position()["hands"][1], opponent.shown[0]["hands"][1]
        assert opponent.shown[0]["hands"][0] == started("town66", seed).position()["hands"][0]
        assert [tile[0] for tile in guess] == [tile[0] for tile in hand]
        leaks += guess == hand
    assert leaks <= 2


def test_an_opponent_cannot_change_the_game_through_its_copy():
    class Vandal(Opponent):
        def choose(self, env):
            action = super().choose(env)
            future(env)
            return action

    polite, vandalised = (started("gymnasium town66", opponent=cls()) for cls in (Opponent, Vandal))
    assert future(vandalised) == future(polite)


def test_an_opponent_is_reset_before_its_first_move_and_with_each_seed():
    opponent = Opponent()
    env = make("gymnasium town66", opponent=opponent, seat=1)
    env.reset()
    env.reset(seed=5)
    first = future(env)
    env.reset(seed=5)
    assert future(env) == first
    assert opponent.seeds == [None, 5, 5]


def test_a_resampled_copy_has_an_opponent_of_its_own():
    opponent = Opponent()
    env = started("gymnasium town66", opponent=opponent, seat=0)
    assert future(env.resampled(1)) == future(env.resampled(1))
    assert (opponent.seeds, opponent.shown) == ([0], [])


def test_a_function_can_be_the_opponent():
    def first_legal(observations, masks):
        assert (observations.shape, masks.dtype) == ((1, env.observation_space.shape[0]), np.bool_)
        return masks.argmax(axis=1)

    env, by_hand = make("gymnasium town66", opponent=first_legal, seat=1), started("town66", seed=1)
    env.reset(seed=1)
    while by_hand.agent_selection == "player_0":
        by_hand.step(legal_actions(by_hand)[0])
    assert env.position() == by_hand.position()


def test_an_opponents_illegal_move_is_blamed_on_it():
    def always_keep(observations, masks):
        return np.full(len(masks), 152)

    with pytest.raises(ValueError, match=r"always_keep.*action 152 is illegal"):
        started("gymnasium town66", opponent=always_keep, seat=1)


@multiplayer_games
def test_a_failing_opponent_loses_nothing_in_a_step_or_a_reset(game):
    opponent = Forgetful()
    env = started(f"gymnasium {game}", opponent=opponent, num_players=4, seat=3)
    untouched, failures = copy.deepcopy(env), 0
    for _ in range(6):
        action, opponent.moves_until_failure = legal_actions(env)[0], 1
        with pytest.raises(ZeroDivisionError):
            env.reset(seed=99)
        opponent.moves_until_failure = 1
        try:
            step(env, action)
        except ZeroDivisionError:
            failures += 1
            assert env.position() == untouched.position()
            assert np.array_equal(env.observation(), untouched.observation())
            step(env, action)
        step(untouched, action)
    opponent.moves_until_failure = None
    assert failures
    assert future(env) == future(untouched)


def test_a_failed_first_reset_leaves_no_game():
    opponent = Opponent()
    opponent.moves_until_failure = 0
    env = make("gymnasium town66", opponent=opponent, seat=1)
    with pytest.raises(ZeroDivisionError):
        env.reset(seed=0)
    with pytest.raises(ValueError, match="no game yet"):
        env.position()


def test_a_failing_opponent_loses_nothing_in_a_vector_environment():
    opponent = Forgetful()
    envs = gymnasium.make_vec(GYMNASIUM_IDS["town66"], 4, opponent=opponent)
    envs.reset(seed=0)
    untouched, failures = copy.deepcopy(envs), 0
    for _ in range(30):
        actions, opponent.moves_until_failure = untouched.sample_actions(), 3
        try:
            result = envs.step(actions)
        except ZeroDivisionError:
            failures += 1
            result = envs.step(actions)
        assert all(map(np.array_equal, result[:4], untouched.step(actions)[:4]))
    assert failures


def test_a_game_that_ends_before_the_seats_first_move_is_dealt_again():
    characters = [{"name": "slow", "invest": 1, "skill": "none"}, *OVER_AT_ONCE["characters"]]
    env = make("gymnasium town_builders", seat=1, **(OVER_AT_ONCE | {"characters": characters}))
    for seed in range(10):
        env.reset(seed=seed)
        assert env.position()["to_move"] == 1
        assert sum(len(town["cubes"]) for town in env.position()["towns"]) == 1


def test_options_under_which_the_seat_never_moves_are_refused():
    with pytest.raises(ValueError, match="ended before the first move of seat 4"):
        started("gymnasium town_builders", seat=4, **OVER_AT_ONCE)


def test_a_position_seats_the_player_at_the_move_or_plays_up_to_a_fixed_seat():
    position = advanced(started("town66", num_players=3), 2).position()
    free = started("gymnasium town66", position=position, num_players=3)
    assert (free.seat, free.position()) == (1, position)
    fixed = started("gymnasium town66", position=position, num_players=3, seat=0)
    assert fixed.seat == fixed.position()["to_move"] == 0


def test_a_position_that_ends_before_the_seats_move_is_refused():
    env = started("gymnasium town66", seat=0)
    untouched = copy.deepcopy(env)
    position = env.position() | {"out": [0], "to_move": 1}
    with pytest.raises(ValueError, match="ended before seat 0's move"):
        env.reset(seed=5, options={"position": position})
    assert future(env) == future(untouched)


@pytest.mark.parametrize(
    ("game", "settings", "message"),
    [
        ("town66", {"seat": 2}, "seat must be a whole number from 0 to 1"),
        ("town66", {"opponent": "gredy"}, "did you mean 'greedy'"),
        ("town66", {"opponent": ["random"] * 2}, "one opponent or a list of 1"),
        ("town66", {"opponent": 3}, "act\\(env\\)"),
        ("town66_solo", {"opponent": "random"}, "solo game"),
    ],
)
def test_bad_seats_and_opponents_are_named(game, settings, message):
    with pytest.raises(ValueError, match=message):
        make(f"gymnasium {game}", **settings)


def test_a_list_of_opponents_takes_the_seats_after_the_players():
    first, second = Opponent(), Opponent()
    env = make("gymnasium town66", opponent=[first, second], num_players=3)
    seats = set()
    for seed in range(8):
        first.shown.clear()
        second.shown.clear()
        env.reset(seed=seed)
        list(walk(env))
        seats.add(env.seat)
        assert {position["to_move"] for position in first.shown} == {(env.seat + 1) % 3}
        assert {position["to_move"] for position in second.shown} == {(env.seat + 2) % 3}
    assert seats == {0, 1, 2}
    assert first.seeds == second.seeds == list(range(8))


@pytest.mark.parametrize("game", ["town66", "town66_solo"])
def test_an_assigned_generator_governs_the_deals_until_the_next_seed(game):
    def games(env, generator_seed):
        env.np_random = np.random.default_rng(generator_seed)
        with pytest.raises(ValueError, match="position"):
            env.reset(options={"position": {}} if generator_seed else "position")
        return [str(future(env)) for _ in range(3) if env.reset()]

    settings = {"opponent": Forgetful()} if game == "town66" else {}
    env, other = (started(f"gymnasium {game}", seed, **settings) for seed in (1, 2))
    assert games(env, 7) == games(other, 7)
    assert len({*games(env, 7), *games(env, 0)}) == 6
    fresh = started(f"gymnasium {game}", 3, **settings)
    env.reset(seed=3)
    env.np_random.random()  # as a wrapper might
    assert np.array_equal(env.reset()[0], fresh.reset()[0])


@pytest.mark.parametrize("agent", [RandomAgent, GreedyAgent])
def test_a_subclass_of_a_built_in_opponent_is_asked_for_its_moves(agent):
    class Counting(agent):
        def step(self, states, rows, keys):
            asked.append(len(rows))
            return super().step(states, rows, keys)

    asked = []
    compiled, through_python = (
        started("gymnasium town66", opponent=each(), num_players=3) for each in (agent, Counting)
    )
    assert future(compiled) == future(through_python) and len(asked) > 5


def test_a_vector_environment_refuses_options_under_which_the_seat_never_moves():
    envs = gymnasium.make_vec(GYMNASIUM_IDS["town_builders"], 2, seat=4, **OVER_AT_ONCE)
    position = started("town_builders", **OVER_AT_ONCE).position() | {"to_move": 4}
    envs.reset(seed=0, options={"position": position})
    with pytest.raises(ValueError, match="ended before the first move of seat 4"):
        for _ in range(50):
            envs.step(envs.sample_actions())


def test_a_vector_step_whose_warning_is_an_error_changes_no_game():
    envs = gymnasium.make_vec("town_envs:Town66-v0", 3, opponent="random")
    masks = envs.reset(seed=0)[1]["action_mask"]
    actions, before = envs.sample_actions(), [envs.position(i) for i in range(3)]
    actions[2] = masks[2].argmin()
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="illegal"):
        envs.step(actions)
    assert [envs.position(i) for i in range(3)] == before
    assert envs.step(actions)[2].tolist() == [False, False, True]


def test_ctrl_c_as_the_kernel_returns_leaves_the_right_seat_and_a_finished_game():
    env = gymnasium.make("town_envs:Town66-v0", opponent="greedy").unwrapped
    env.reset(seed=0)
    kernel = env._advance

    def interrupted(call, *arguments):
        def advance(*given):
            env._advance = kernel
            kernel(*given)
            raise KeyboardInterrupt

        env._advance = advance
        with pytest.raises(KeyboardInterrupt):
            call(*arguments)

    for _ in range(8):
        interrupted(env.reset)
        assert env.seat == env.position()["to_move"]
    while moves := env.legal_moves():
        interrupted(env.step, min(moves))
    with pytest.raises(ValueError, match="is over"):
        env.step(0)
