"""A plain `torch.nn.Module` as a policy: each optional part, and what a faulty one is told."""

import importlib

import gymnasium
import numpy as np
import pytest
import torch
from torch import nn

import town_envs
from tests.support.added_games import added
from tests.support.paths import ROOT
from tests.support.registering import clean_slate  # noqa: F401
from tests.support.short_runs import ROLLOUT, TINY, stored
from tests.support.singles import every_game, started
from town_envs.agents import make_agent
from town_envs.network.finding import find_checkpoint
from town_training import load_agent, load_model, new_model, register_policy, save_checkpoint, train
from town_training.logs import read_progress


@pytest.fixture(scope="module", autouse=True)
def cue():
    with added("cue"):
        yield


class Linear(nn.Module):
    def __init__(self, game, scale=1.0):
        super().__init__()
        self.scale, self.layer = scale, nn.Linear(game.observation_size, game.num_actions + 1)
        nn.init.zeros_(self.layer.weight)

    def forward(self, observations, action_masks):
        out = self.scale * self.layer(observations)
        return out[:, 1:], out[:, 0]


class Remembering(Linear):
    def __init__(self, game):
        super().__init__(game)
        self.size, self.write = game.observation_size, nn.Linear(*[game.observation_size] * 2)
        nn.init.zeros_(self.write.weight)  # Only a gradient through time can change that.
        nn.init.normal_(self.layer.weight, std=0.1)

    def initial_hidden(self, count):
        return torch.zeros(count, self.size)

    def forward(self, observations, action_masks, hidden):
        return *super().forward(hidden, action_masks), hidden + self.write(observations).tanh()


class Criticised(Linear):
    def critic(self, states):
        return 1000 * states[:, -1] + 0.5

    def forward(self, observations, action_masks):
        return super().forward(observations, action_masks)[0], torch.full((len(observations),), 500)


class Taught(Linear):
    def extra_loss(self, batch):
        assert 0 <= batch.progress < 1 and batch.states.shape == (len(batch.actions), 3)
        return {"taught": nn.functional.cross_entropy(batch.logits, batch.states[:, 1].long())}


def run(module, game="town66", out="run", resume=False, **changes):
    register_policy("mine", module)
    policy = {"kind": "mine"} | changes.pop("policy", {})
    return train(TINY | {"game": game, "policy": policy} | changes, out, quiet=True, resume=resume)


def accuracy(module, out, options, **policy):
    """Of sampled answers, to both cues."""
    ppo = {"n_steps": 4, "batch_size": 64, "learning_rate": 0.1, "ent_coef": 0, "gae_lambda": 1}
    length = {"num_envs": 64, "total_timesteps": 4096, "checkpoint_every": 4096}
    folder = run(module, "cue", out, options=options, policy=policy, ppo=ppo, **length)
    plain = dict.fromkeys(["noisy", "unpaid", "lopsided"], False)
    return town_envs.evaluate(folder, games=1000, sample=True, quiet=True, **plain).mean


@pytest.mark.filterwarnings("ignore:.*plays by the rules that it was trained with")
@pytest.mark.parametrize(
    ("option", "module", "policy"),
    [
        ("delayed", Remembering, {}),
        ("noisy", Criticised, {}),
        ("unpaid", Taught, {}),
        ("lopsided", Linear, {"symmetries": True}),
    ],
)
def test_each_part_learns_what_cannot_be_learnt_without_it(option, module, policy):
    assert accuracy(module, "with", {option: True}, **policy) > 0.95
    assert accuracy(Linear, "without", {option: True}) < 0.8


class Counting(Linear):
    """Its memory counts its decisions, and it notes each count that it is handed."""

    counts = ()

    def initial_hidden(self, count):
        return torch.zeros(count, 1, 2)

    def forward(self, observations, action_masks, hidden):
        type(self).counts += tuple(hidden[:, 0, 0].tolist())
        return *super().forward(observations, action_masks), hidden + 1


def test_each_seat_of_each_game_has_its_own_memory_wherever_it_plays():
    agent = load_agent(run(Counting, self_play={"opponents": {"past": 1, "self": 1}}))
    Counting.counts = ()
    data = town_envs.collect(agent, games=3, quiet=True)
    lengths = np.unique(2 * data["game"] + data["seat"], return_counts=True)[1]
    assert sorted(Counting.counts) == sorted(n for length in lengths for n in range(length))

    env, seats, Counting.counts = started("town66"), [], ()
    for seed in range(2):
        env.reset(seed=seed)
        own = []
        while env.legal_moves():
            seats.append(own.count(env.agent_selection))
            own.append(env.agent_selection)
            env.step(agent.act(env))
    assert list(Counting.counts) == seats

    env, Counting.counts = gymnasium.make("town_envs:Town66-v0", opponent=agent, seat=1), ()
    for seed in range(2):
        env.reset(seed=seed)
    assert Counting.counts == (0, 1, 0, 1)


def test_a_recurrent_policy_is_trained_on_the_memories_that_it_played_with():
    ppo = {"n_steps": 40, "batch_size": 100, "learning_rate": 1e-12}
    for row in read_progress(run(Remembering, ppo=ppo, total_timesteps=600)):
        assert row["train/approx_kl"] < 1e-9


@pytest.mark.parametrize("name", ["net", "gru", "central_critic", "guesser", "magnetic"])
def test_the_examples_train_and_resume_exactly(name, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    examples = importlib.import_module("own_modules")
    module = getattr(examples, name.title().replace("_", ""))
    settings = {"anneal": False, "options": {"history": 2}}
    settings["policy"] = {"kwargs": {"width": 8}, "symmetries": True}
    whole = run(module, out="whole", **settings)
    run(module, total_timesteps=2 * ROLLOUT, **settings)
    if name != "magnetic":  # Its pull follows the share of the run that is done.
        assert stored(run(module, resume=True, **settings)) == stored(whole)
    own = {"guesser": "hidden_tiles", "magnetic": "magnet", "central_critic": "play_value_loss"}
    assert read_progress(whole)[-1][f"train/{own.get(name, 'value_loss')}"] > 0


@pytest.mark.parametrize("policy", [{"kind": "mlp"}, {"kind": "mine"}])
def test_a_network_with_less_history_sees_its_own_share_and_one_with_more_is_refused(policy):
    folder = run(Linear, options={"history": 2}, policy=policy)
    own, longer = (town_envs.evaluate(folder, games=20, history=size) for size in (2, 9))
    assert own.per_deal == longer.per_deal and own.options["history"] == 2
    with pytest.raises(ValueError, match="history=2, not 0"):
        town_envs.evaluate(folder, history=0)
    with pytest.raises(ValueError, match="reads history"):
        town_envs.evaluate(f"expert:4@{folder}")
    more = TINY | {"game": "town66", "start_from": str(folder), "options": {"history": 4}}
    del more["policy"]
    tuned = train(more, "tuned", quiet=True)
    assert find_checkpoint(tuned).description.observation_size == 555 + 2 * 21


def test_a_module_is_a_model_that_learns_predicts_saves_and_plays():
    register_policy("mine", Linear)
    config = TINY | {"game": "town66", "policy": {"kind": "mine", "kwargs": {"scale": 2}}}
    model = new_model(config).learn(64)
    loaded = load_model(save_checkpoint(model, "saved"))
    assert loaded.policy.net.scale == 2
    results = [town_envs.evaluate(each, games=20).per_deal for each in (model, loaded, "saved")]
    assert results[0] == results[1] == results[2]

    recurrent, env = load_model(run(Counting)), started("town66")
    seen, mask = env.observation(), env.action_masks()
    action, state = recurrent.predict(seen, action_masks=mask)
    assert mask[action] and recurrent.predict(seen, state, action_masks=mask)[1][0].max() == 2
    with pytest.raises(ValueError, match="has a memory"):
        recurrent.learn(64)


def faulty(method, answer):
    return type("Faulty", (Linear,), {method: answer})


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (faulty("forward", lambda self, x, _: self.layer(x)), "must return logits and values"),
        (faulty("forward", lambda self, x, _: (self.layer(x), x[:, 0])), r"shape \[3, 154\]"),
        (faulty("forward", lambda self, x, _: (self.layer(x)[:, 1:], x)), r"values of shape \[3\]"),
        (faulty("forward", lambda self, x, _: (self.layer(x)[:, 1:] * np.nan, x[:, 0])), "NaN"),
        (faulty("critic", lambda self, states: states), r"Faulty.critic must return values"),
        (faulty("extra_loss", lambda self, batch: batch.logits.sum()), "dict of named scalars"),
        (faulty("extra_loss", lambda self, batch: {"a": batch.returns}), r"a of shape \[\]"),
        (faulty("__init__", lambda self: None), "must take game first"),
    ],
)
def test_a_faulty_module_is_refused_before_anything_is_written(module, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        run(module)
    assert not (tmp_path / "run").exists()


def test_a_loss_that_turns_to_nan_stops_the_run_and_leaves_its_last_checkpoint():
    def extra_loss(self, batch):
        return {"mine": batch.logits.max() * (np.nan if batch.progress >= 0.5 else 0)}

    with pytest.raises(ValueError, match="train/mine is NaN"):
        run(faulty("extra_loss", extra_loss))
    assert find_checkpoint("run").description.steps == 2 * ROLLOUT


@every_game
def test_the_equivariant_network_gives_a_renamed_position_the_same_logits_renamed(game):
    policy = new_model({"game": game, "policy": {"kind": "equivariant"}}).policy
    games = town_envs.batch(game, 64, seed=0)
    step = games.reset()
    for _ in range(14):
        step = games.step(games.sample_actions())
    seen, action_map = town_envs.symmetric(games, step.observation, 0)
    (logits, values), (renamed, same) = (
        policy.net(torch.tensor(each), None) for each in (step.observation, seen)
    )
    legal = torch.tensor(step.action_mask).bool()
    torch.testing.assert_close(
        renamed.gather(1, torch.tensor(action_map))[legal], logits[legal], atol=1e-4, rtol=0
    )
    torch.testing.assert_close(same, values, atol=1e-4, rtol=0)
    assert logits[legal].std() > 1e-2


def test_what_cannot_be_searched_is_refused_by_name():
    with pytest.raises(ValueError, match=r"expert-v2:4@run cannot search .* memory"):
        make_agent(f"expert:4@{run(Counting)}")
    search = {"algorithm": "search", "ppo": {}, "search": {"simulations": 2, "games": 3}}
    with pytest.raises(ValueError, match=r"algorithm: search cannot search .* memory"):
        run(Counting, out="other", **search)
    with pytest.raises(ValueError, match="expert-v0@plain runs only moves and mlp"):
        make_agent(f"expert-v0@{run(Linear, out='plain')}")


def test_a_module_learns_from_its_own_search():
    search = {
        "simulations": 4,
        "games": 64,
        "batch_size": 32,
        "learning_rate": 0.1,
        "gate_games": 50,
    }
    folder = run(Linear, "cue", algorithm="search", ppo={}, search=search, total_timesteps=512)
    assert town_envs.evaluate(folder, games=100).mean == 1
