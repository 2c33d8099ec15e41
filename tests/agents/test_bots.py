"""The protocol for players, the game loop, and agents with a memory that are driven by hand."""

import copy
import gc
import pickle
import subprocess
import sys

import numpy as np
import pytest

import town_envs
from tests.support.paths import ROOT
from tests.support.singles import legal_actions, started
from town_envs.agents import BatchedAgent, RandomAgent, as_agent
from town_envs.agents.evaluators import ArrayEvaluator
from town_envs.agents.networks import NetworkAgent
from town_envs.agents.replaying import NO_MOVE, MoveLog, replay
from town_envs.api.opponents.bots import Bot
from town_envs.api.opponents.lineup import KeyStreams, LineUp
from town_envs.core.state import NOBODY
from town_envs.core.states import States
from town_envs.games import find_game

ROWS = np.arange(6)
KEYS = ROWS.astype(np.uint64)


def dealt(game):
    states = States(find_game(game).ruleset(), len(ROWS))
    states.deal(ROWS, KEYS)
    return states


class Tallying(BatchedAgent):
    """A new kind of player with a memory, which the package knows nothing about."""

    name, has_memory = "tallying", True

    def __init__(self):
        super().__init__()
        self.lengths = []

    def new_bot(self, states):
        return TallyingBot(self.lengths, len(states))


class TallyingBot(Bot):
    def __init__(self, lengths, count):
        self.lengths, self.moves = lengths, np.zeros(count, np.int64)

    def restart(self, states, games):
        self.moves[games.rows] = 0

    def inform_action(self, states, rows, actions):
        self.moves[rows] += 1

    def inform_result(self, states, rows):
        self.lengths += self.moves[rows].tolist()

    def step(self, states, rows, keys):
        return RandomAgent().step(states, rows, keys)


def test_a_new_kind_of_agent_with_a_memory_needs_only_its_own_class():
    games = town_envs.collect(player := Tallying(), "town66", games=5)["game"]
    assert sorted(player.lengths) == sorted(np.bincount(games))
    env = started("gymnasium town66", opponent=(player := Tallying()), seat=1)
    while not env.step(legal_actions(env)[0])[2]:
        pass
    assert player.lengths == [env.information_state().count("\n")]


def test_the_loop_reports_every_reward_and_stops_at_the_callers_seat():
    solo, totals = dealt("town66_solo"), np.zeros((len(ROWS), 1))
    LineUp(solo, [RandomAgent()]).play(
        ROWS, KeyStreams(KEYS), reward_watcher=lambda rows, paid: np.add.at(totals, rows, paid)
    )
    assert np.array_equal(totals, solo.results(ROWS).scores) and not len(solo.unfinished())
    table = dealt("town_builders")
    LineUp(table, [RandomAgent()], [0, 0, NOBODY]).play(ROWS, KeyStreams(KEYS))
    assert table.to_move.tolist() == [2] * len(ROWS)


def test_a_replay_stops_each_game_before_its_first_wrong_move():
    played, log = dealt("town66"), MoveLog()
    LineUp(played, [RandomAgent()]).play(ROWS, KeyStreams(KEYS), log)
    moves, lengths = log.as_array(), [len(game) for game in log.by_game()]
    moves[0, 0], moves[1, 3], moves[2, 4:] = 152, 999, NO_MOVE
    assert replay(again := dealt("town66"), moves).tolist() == [0, 3, 4, *lengths[3:]]
    assert again.unfinished().tolist() == [0, 1, 2] and again.position(5) == played.position(5)


def recurrent(memories):
    """Its hidden state sums all that it has seen, and `memories` gets each one that it is given."""

    def forward(ruleset, observations, masks, hidden):
        memories.append(float(hidden[0, 0]))
        hidden = hidden + (observations @ np.arange(observations.shape[1]))[:, None]
        return np.sin(hidden * np.arange(masks.shape[1])), np.zeros(len(masks)), hidden

    return NetworkAgent(ArrayEvaluator("rnn", forward, new_hidden=lambda n: np.zeros((n, 1))))


def memories_of(game, seed, ask=lambda agent, env: agent.act(env)):
    """The memory at each of ten moves. `ask` must ask about the true position last."""
    memories, kept = [], []
    agent, env = recurrent(memories), started(game, seed)
    for _ in range(10):
        env.step(ask(agent, env))
        kept.append(memories[-1])
    return kept


@pytest.mark.parametrize("game", ["town66", "town_builders", "gymnasium town66_solo"])
def test_a_recurrent_agents_memory_belongs_to_one_game(game):
    other = started(game, 1)

    def after_another_game(agent, env):
        other.step(agent.act(other))
        return agent.act(env)

    def twice(agent, env):
        agent.act(env)
        return agent.act(env)

    def after_looking_ahead(agent, env):
        world = copy.deepcopy(env)
        for _ in range(3):
            agent.act(world)
            world.step(legal_actions(world)[-1])
        return agent.act(env)

    def on_a_copy(agent, env):
        return agent.act(env.resampled(0))

    alone = memories_of(game, 0)
    assert len(set(alone)) > 5
    for ask in after_another_game, twice, after_looking_ahead, on_a_copy:
        assert memories_of(game, 0, ask) == alone, ask.__name__


def test_a_recurrent_agent_forgets_a_game_with_its_environments_reset():
    agent, env = recurrent(memories := []), started("town66")
    for _ in range(6):
        env.step(agent.act(env))
    env.reset(seed=0)
    for _ in range(4):
        env.step(legal_actions(env)[0])
    agent.act(env)
    gc.collect()
    assert (memories[-1], len(agent._memories)) == (0, 1)
    assert not pickle.loads(pickle.dumps(agent._memories))


def test_a_function_is_told_another_game_for_each_environment():
    told = []

    def noting(observations, masks, context):
        told.append((int(context.game[0]), bool(context.first[0])))
        return masks.argmax(axis=1)

    agent, envs = as_agent(noting), [started("gymnasium town66_solo", seed) for seed in (0, 1)]
    for env in envs * 2:
        env.step(agent.act(env))
    (one, _), (two, _) = told[:2]
    assert one != two and told == [(one, True), (two, True), (one, False), (two, False)]


def test_a_program_that_imports_only_the_environments_plays_an_equivariant_checkpoint():
    pytest.importorskip("sb3_contrib")
    folder = ROOT / "benchmarks/networks/town66_solo/equivariant"
    program = f"import town_envs; print(town_envs.evaluate({str(folder)!r}, games=4).mean)"
    assert float(subprocess.check_output([sys.executable, "-c", program], text=True)) > 25
