import copy
import itertools
import pickle
from collections import Counter

import gymnasium
import numpy as np
import pytest
from scipy.stats import chisquare

import town_envs
from tests.support.driving import make_driver

pyspiel = pytest.importorskip("pyspiel")
openspiel = pytest.importorskip("town_envs.openspiel")

CAST = '[{"name": "a", "invest": 3, "skill": "swap"}' + "".join(
    f', {{"name": "{name}", "invest": 2, "skill": "none"}}' for name in "bcd"
)
SETUPS = [
    ("town66", {}),
    ("town66", {"num_players": 4, "history": 3, "reward": "win", "draw_after_last_tile": False}),
    ("town66_solo", {"flips": 4}),
    ("town_builders", {"num_players": 5, "colours": 4}),
    ("town_builders", {"row_slots": "[3]", "row_vp": "[2]", "characters": CAST + "]"}),
]


def states_of(game, seed):
    """Each state of a random game. They are one object."""
    state, chance = game.new_initial_state(), np.random.default_rng(seed)
    yield state
    while not state.is_terminal():
        state.apply_action(chance.choice(state.legal_actions()))
        yield state


def replayed(game, history):
    state = game.new_initial_state()
    for action in history:
        state.apply_action(action)
    return state


@pytest.mark.parametrize(("name", "parameters"), SETUPS)
def test_openspiels_own_test_passes(name, parameters):
    game = pyspiel.load_game(name, parameters)
    pyspiel.random_sim_test(game, num_sims=2, serialize=True, verbose=False)
    for clone in pyspiel.load_game(str(game)), pickle.loads(pickle.dumps(game)):
        assert clone.ruleset == game.ruleset


@pytest.mark.parametrize("name", ["town66", "town66_solo", "town_builders"])
def test_it_is_the_game_of_our_environments(name):
    game = pyspiel.load_game(name)
    for seed in range(3):
        table, chance = make_driver(name).reset(seed), np.random.default_rng(seed)
        env, paid = table.env.unwrapped, np.zeros(game.num_players())
        while not table.is_over():
            moves, state = env.legal_moves(), game.state_of(env.states)
            seat = state.current_player()
            assert replayed(game, state.history()).information_state_string(seat) == (
                env.information_state(seat)
            )
            assert {move: state.action_to_string(move) for move in state.legal_actions()} == moves
            assert state.observation_tensor(seat) == env.observation().tolist()
            paid += table.play(moves[chance.choice(list(moves))])
        assert game.state_of(env.states).returns() == pytest.approx(paid)


def test_a_draw_is_a_chance_node_over_the_bag():
    game, kinds = pyspiel.load_game("town66"), Counter()
    for state in itertools.chain(*(states_of(game, seed) for seed in range(5))):
        if not state.is_chance_node() and not state.is_terminal():
            named = str(state)
            for action in state.legal_actions():
                child, verb, *tiles = state.child(action), *state.action_to_string(action).split()
                if child.is_chance_node():
                    drawn = {child.action_to_string(one)[5:] for one in child.legal_actions()}
                    every = {colour + shape for colour in "ABCDEF" for shape in "123456"}
                    bag = {tile for tile in every if tile not in named}
                    assert drawn == bag | (set(tiles) if verb == "exchange" else set())
                    kinds[verb] += 1
    assert set(kinds) == {"place", "exchange"}


@pytest.mark.parametrize(("name", "parameters"), SETUPS[:4])
def test_a_resampled_state_looks_the_same_and_has_a_history_of_its_own(name, parameters):
    game, chance, others = pyspiel.load_game(name, parameters), np.random.default_rng(0), 0
    for state in states_of(game, 2):
        if not state.is_chance_node() and not state.is_terminal():
            seat = int(chance.integers(game.num_players()))
            world = state.resample_from_infostate(seat, chance.random)
            assert world.information_state_string(seat) == state.information_state_string(seat)
            assert world.observation_tensor(seat) == state.observation_tensor(seat)
            assert str(replayed(game, world.history())) == str(world)
            others += str(world) != str(state)
    assert (others > 10) == (name != "town_builders")


def test_resampling_is_uniform_at_the_start():
    game, chance = pyspiel.load_game("town66"), np.random.default_rng(0)
    state = replayed(game, [0, 1, 2, 3, 6, 12, 18, 24, 35])
    worlds = [state.resample_from_infostate(0, chance.random) for _ in range(300)]
    counts = Counter(world.history()[4] for world in worlds)
    assert sorted(counts) == list(range(6, 12)) and chisquare(list(counts.values())).pvalue > 0.001


def test_copies_are_apart_and_bad_actions_change_nothing():
    game = pyspiel.load_game("town66")
    for state in itertools.islice(states_of(game, 0), 20):
        before = str(state)
        for clone in state.clone(), copy.deepcopy(state), pickle.loads(pickle.dumps(state)):
            clone.apply_action(state.legal_actions()[0])
        for wrong in 999, next(one for one in range(154) if one not in state.legal_actions()):
            with pytest.raises(ValueError, match=r"illegal|cannot give"):
                state.apply_action(wrong)
        assert str(state) == before
    with pytest.raises(ValueError, match="row_vp must be a list in JSON"):
        pyspiel.load_game("town_builders", {"row_vp": "1 2 3"})


def test_a_bot_is_shown_no_true_secret():
    shown = []

    class Peeking:
        def step(self, state):
            shown.append((str(state), state.history()))
            return state.legal_actions()[0]

    env, player = town_envs.town66_v0.env(), openspiel.as_player(lambda game, seed: Peeking())
    env.reset(seed=0)
    for _ in range(6):
        env.step(min(env.legal_moves()))
    for world in env, env.resampled(1):
        player.reset(0)
        player.act(world)
    assert shown[0] == shown[1] and len(shown[0][1]) > 15


def test_bots_in_python_and_in_cpp_are_agents():
    from examples.libraries.with_openspiel import is_mcts

    def mcts(game, seed):
        evaluator = pyspiel.RandomRolloutEvaluator(1, seed)
        return pyspiel.MCTSBot(game, evaluator, 1.4, 4, 100, False, seed, False)

    def uniform(game, seed, player_id):
        return pyspiel.make_uniform_random_bot(player_id, seed)

    bots = [(lambda *given: is_mcts(*given, 3), "town66"), (mcts, "town_builders")]
    for make_bot, game in *bots, (uniform, "town66"), (uniform, "town66_solo"):
        player = openspiel.as_player(make_bot)
        first = town_envs.evaluate(player, game, games=2)
        assert first == town_envs.evaluate(copy.deepcopy(player), game, games=2)


@pytest.mark.parametrize("name", ["Town66", "Town66Solo", "TownBuilders"])
def test_a_bot_plays_on_from_a_loaded_position(name):
    env = gymnasium.make(f"town_envs:{name}-v0").unwrapped
    env.reset(seed=0)
    for _ in range(5):
        env.step(min(env.legal_moves()))
    env.reset(options={"position": env.position()})
    env.step(min(env.legal_moves()))
    player = openspiel.as_player(
        lambda game, seed, player_id: pyspiel.make_uniform_random_bot(player_id, seed)
    )
    assert player.act(env) in env.legal_moves()


@pytest.mark.parametrize(("name", "parameters"), SETUPS[:4])
def test_information_state_tensors_differ_just_where_the_strings_do(name, parameters):
    game, chance, pairs = pyspiel.load_game(name, parameters), np.random.default_rng(0), set()
    memories = []
    for state in itertools.chain(*(states_of(game, seed) for seed in (1, 2))):
        if not state.is_chance_node() and not state.is_terminal():
            seat = int(chance.integers(game.num_players()))
            memories.append(
                tuple(state.information_state_tensor(0)[game.observation_tensor_size() :])
            )
            worlds = [state.resample_from_infostate(seat, chance.random) for _ in range(2)]
            children = [
                world.child(move) for world in worlds for move in world.legal_actions()[-4:]
            ]
            for each in state, *worlds, *children:
                tensor = each.information_state_tensor(seat)
                assert len(tensor) == game.information_state_tensor_size()
                assert tensor[: game.observation_tensor_size()] == each.observation_tensor(seat)
                assert 0 <= min(tensor) <= max(tensor) <= 1
                pairs.add((each.information_state_string(seat), hash(tuple(tensor))))
    strings, tensors = zip(*pairs, strict=True)
    assert len(set(strings)) == len(set(tensors)) == len(pairs) > 50
    assert all(before != after for before, after in itertools.pairwise(memories))


@pytest.mark.parametrize("name", ["town66", "town66_solo", "town_builders"])
def test_a_playthrough_can_be_generated(name):
    from open_spiel.python.algorithms.generate_playthrough import playthrough_lines

    lines = playthrough_lines(name, seed=0)
    assert "IsTerminal() = True" in lines
    assert not any(line.startswith("PublicObservationString") for line in lines)


def test_players_is_another_name_for_num_players():
    assert pyspiel.load_game("town66(players=3)").num_players() == 3
    assert pyspiel.load_game("town_builders", {"players": 4, "num_players": 4}).num_players() == 4
    assert pyspiel.load_game("town66_solo", {"players": 1}).num_players() == 1
    for name, wrong in ("town66", {"num_players": 4}), ("town66_solo", {}):
        with pytest.raises(ValueError, match=r"disagree|played alone"):
            pyspiel.load_game(name, {"players": 3} | wrong)


class Following(pyspiel.Bot):
    """Keeps the game's history from what it is told alone, as a bot with its own board would."""

    def __init__(self, bots):
        super().__init__()
        self.history, self.restarts, self.fails = None, 0, False
        bots.append(self)

    def restart(self):
        self.history, self.restarts = [], self.restarts + 1

    def inform_action(self, state, player_id, action):
        assert (len(state.history()), player_id) == (len(self.history), state.current_player())
        self.history.append(action)

    def step(self, state):
        assert len(self.history) == len(state.history())
        if state.get_game().get_type().short_name == "town_builders":
            assert self.history == state.history()
        self.history.append(state.legal_actions()[0])
        if self.fails:
            self.fails = False
            raise ZeroDivisionError
        return self.history[-1]


@pytest.mark.parametrize("name", ["Town66", "TownBuilders"])
def test_each_game_and_seat_of_an_environment_has_a_bot_that_is_restarted_and_informed(name):
    bots = []
    player = openspiel.as_player(lambda game, seed: Following(bots))
    envs = gymnasium.make_vec(f"town_envs:{name}-v0", 2, opponent=player, num_players=3, seat=2)
    envs.reset(seed=0)
    assert len(bots) == 4
    while not (ended := envs.step(envs.sample_actions())[2]).any():
        pass
    assert [bot.restarts for bot in bots] == [1] * 4
    whole = bots[0].history if ended[0] else bots[1].history
    end = openspiel.games.loaded_game(envs.states.ruleset).state_of(
        envs.states.copies(np.flatnonzero(ended))
    )
    assert end.is_terminal() and len(whole) == len(end.history())
    envs.step(envs.sample_actions())
    assert len(bots) == 4 + 2 * ended.sum()


def test_a_bot_with_restart_at_gets_the_initial_state():
    class Starting(Following):
        restart = pyspiel.Bot.restart

        def restart_at(self, state):
            self.history = state.history()

    bots = []
    player = openspiel.as_player(lambda game, seed: Starting(bots))
    gymnasium.make("town_envs:TownBuilders-v0", opponent=player, seat=2).reset(seed=0)
    assert len(bots) == 2 and all(bot.history for bot in bots)


def test_a_bot_is_restarted_after_a_step_was_undone():
    bots = []
    player = openspiel.as_player(lambda game, seed: Following(bots))
    env = gymnasium.make("town_envs:TownBuilders-v0", opponent=player, seat=2).unwrapped
    env.reset(seed=0)
    bots[1].fails = True
    with pytest.raises(ZeroDivisionError):
        while True:
            env.step(min(env.legal_moves()))
    env.step(max(env.legal_moves()))
    assert [bot.restarts for bot in bots] == [2, 2]
