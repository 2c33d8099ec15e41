"""Ordinary torch code in a plain module either works as in plain torch, or is refused at once."""

import copy
import enum
import json
from pathlib import Path
from typing import Literal

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import town_envs
from tests.support.commands import town
from tests.support.registering import clean_slate  # noqa: F401
from tests.support.short_runs import TINY, learner_for, short_run, stored
from tests.training.test_modules import Linear, run
from town_envs.network.finding import find_checkpoint
from town_training import load_model, new_model, register_policy, save_checkpoint, train
from town_training.logs import read_progress

FROZEN = {"n_steps": 40, "batch_size": 100, "learning_rate": 1e-12}


class Wide(nn.Module):
    def __init__(self, game, width=64):
        super().__init__()
        self.width = width
        self.body = nn.Sequential(nn.Linear(game.observation_size, width), nn.Tanh())
        self.heads = nn.Linear(width, game.num_actions + 1)

    def units(self, observations):
        return self.body(observations)

    def forward(self, observations, action_masks):
        out = self.heads(self.units(observations))
        return out[:, 1:], out[:, 0]


class Recomputed(Wide):
    def units(self, observations):
        return checkpoint(self.body, observations, use_reentrant=False)


def test_a_module_gets_the_gradients_that_plain_torch_gives_it():
    grads = []
    for module in Wide, Recomputed:
        register_policy("mine", module)
        learner = learner_for("town66", "policy={kind: mine}", "ppo.batch_size=64")
        learner.update()
        grads.append([weights.grad for weights in learner.network.parameters()])
    torch.testing.assert_close(*grads, rtol=0, atol=0)
    assert all(each.any() for each in grads[0])


def test_changing_its_inputs_in_place_changes_nothing_else():
    class Pure(Wide):
        def forward(self, observations, action_masks):
            return super().forward(observations - 0.5, action_masks)

        def extra_loss(self, batch):
            return {}

    class InPlace(Wide):
        def forward(self, observations, action_masks):
            observations -= 0.5
            action_masks.logical_not_()
            return super().forward(observations, action_masks)

        def extra_loss(self, batch):
            for each in batch.advantages, batch.returns, batch.actions, batch.states:
                each.zero_()
            return {}

    assert stored(run(InPlace, out="in place")) == stored(run(Pure))


class Lstm(Wide):
    def __init__(self, game):
        super().__init__(game, 8)
        self.cell = nn.LSTMCell(8, 8)

    def initial_hidden(self, count):
        return torch.zeros(count, 8), torch.zeros(count, 8)

    def forward(self, observations, action_masks, hidden):
        hidden = self.cell(self.body(observations), hidden)
        return self.heads(hidden[0])[:, 1:], self.heads(hidden[0])[:, 0], hidden


class HalfSize(Lstm):
    def initial_hidden(self, count):
        return torch.zeros(count, 8, dtype=torch.bfloat16)

    def forward(self, observations, action_masks, hidden):
        assert hidden.dtype == torch.bfloat16
        *outputs, (later, _) = super().forward(observations, action_masks, (hidden.float(),) * 2)
        return *outputs, later.bfloat16()


@pytest.mark.parametrize("module", [Lstm, HalfSize])
def test_a_hidden_state_may_be_a_tuple_or_of_any_type(module):
    folder = run(module, ppo=FROZEN, total_timesteps=320)
    assert read_progress(folder)[0]["train/approx_kl"] < 1e-7
    assert town_envs.evaluate(folder, games=4).games == 4
    step = town_envs.batch("town66", 2, seed=0).reset()
    model, state = load_model(folder), None
    for _ in range(2):
        actions, state = model.predict(step.observation, state, action_masks=step.action_mask)
    assert step.action_mask[[0, 1], actions].all()


def with_member(base, name, make):
    def init(self, game):
        base.__init__(self, game)
        setattr(self, name, make(game))

    return type("Trapped", (base,), {"__init__": init})


class Projected(Wide):
    def __init__(self, game):
        super().__init__(game)
        self.projection = torch.randn(game.observation_size, game.observation_size)

    def units(self, observations):
        return self.body(observations @ self.projection)


class LayersFirst(Lstm):
    def initial_hidden(self, count):
        return torch.zeros(3, count, 8)


def normalised(game):
    return nn.Sequential(nn.Linear(game.observation_size, 8), nn.BatchNorm1d(8))


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (with_member(Wide, "critic", lambda game: nn.Linear(game.state_size, 1)), "def critic"),
        (Projected, "projection is not in its state_dict"),
        (with_member(Lstm, "body", normalised), "both a memory and BatchNorm"),
        (LayersFirst, "first axis has a row for each"),
    ],
)
def test_a_trap_is_refused_before_training_with_its_cause(module, message):
    with pytest.raises(ValueError, match=message):
        run(module)
    assert not Path("run").exists()


def test_a_layer_called_critic_that_forward_uses_is_an_ordinary_layer():
    class ActorCritic(with_member(Wide, "critic", lambda game: nn.Linear(64, 1))):
        def forward(self, observations, action_masks):
            logits, _ = super().forward(observations, action_masks)
            return logits, self.critic(self.body(observations))

    assert "train/play_value_loss" not in read_progress(run(ActorCritic))[-1]


class Measuring(Wide):
    def units(self, observations):
        return self.body(observations.reshape(len(observations), -1))


@pytest.mark.slow
def test_a_module_that_takes_the_length_of_its_input_is_exported():
    folder = run(Measuring, total_timesteps=64)
    assert town("export run net.onnx").status == 0
    results = [town_envs.evaluate(each, games=20).per_deal for each in (folder, "net.onnx")]
    assert results[0] == results[1]


class Configurable(Linear):
    def __init__(
        self,
        game,
        norm: bool = True,
        size=1,
        sizes: list[int] | None = None,
        label: str = "",
        other=None,
    ):
        super().__init__(game)
        Configurable.given = norm, size, sizes, label, other


def test_kwargs_arrive_as_the_types_that_the_constructor_declares():
    register_policy("mine", Configurable)
    kwargs = (
        "policy={kind: mine, kwargs: {norm: off, size: '8', sizes: ['1e3'], label: no, other: a}}"
    )
    for start in learner_for, lambda game, line: new_model({"game": game}, overrides=[line]):
        start("town66", kwargs)
        assert json.dumps(Configurable.given) == '[false, 8, [1000], "no", "a"]'
        for wrong, message in ("norm: maybe", "true or false"), ("other: no", "annotate"):
            with pytest.raises(ValueError, match=message):
                start("town66", f"policy={{kind: mine, kwargs: {{{wrong}}}}}")
    learner = learner_for("town66", "policy={kind: mlp, kwargs: {optimizer_kwargs: {amsgrad: no}}}")
    assert learner.algorithm.optimizer.defaults["amsgrad"] is False


def test_a_choice_in_kwargs_is_checked_and_an_enum_arrives_as_one():
    class Pooling(enum.Enum):
        MEAN, MAX = "mean", "max"

    class Choosing(Wide):
        def __init__(self, game, pooling: Pooling = Pooling.MEAN, heads: Literal[1, 2] = 1):
            super().__init__(game)
            self.given = pooling, heads

    register_policy("mine", Choosing)
    folder = short_run("run", "town66", "policy={kind: mine, kwargs: {pooling: max, heads: 2}}")
    again = load_model(save_checkpoint(load_model(folder), "again"))
    assert again.policy.net.given == (Pooling.MAX, 2)
    for wrong in "pooling: sum", "heads: 3":
        with pytest.raises(ValueError, match="must be one of"):
            learner_for("town66", f"policy={{kind: mine, kwargs: {{{wrong}}}}}")


def test_a_last_layer_of_zeros_does_not_hide_a_random_attribute():
    class Shuffling(torch.nn.Module):
        def __init__(self, game):
            super().__init__()
            self.order = torch.randperm(game.observation_size)
            self.head = torch.nn.Linear(game.observation_size, game.num_actions + 1, bias=False)
            torch.nn.init.zeros_(self.head.weight)

        def forward(self, observations, action_masks):
            out = self.head(observations[:, self.order])
            return out[:, 1:], out[:, 0]

    register_policy("mine", Shuffling)
    with pytest.raises(ValueError, match="order is not in its state_dict"):
        learner_for("town66", "policy={kind: mine}")


def test_a_class_that_is_passed_to_train_takes_the_configs_symmetries_and_kwargs():
    config = TINY | {"game": "town66", "policy": {"symmetries": True, "kwargs": {"width": 3}}}
    policy = find_checkpoint(train(config, policy=Wide, quiet=True)).description.policy
    assert (policy.kind, policy.symmetries, policy.kwargs) == ("Wide", True, {"width": 3})


@pytest.mark.parametrize("kind", ["mlp", "mine"])
def test_a_compiled_part_is_saved_like_any_other(kind):
    register_policy("mine", Wide)
    model = new_model({"game": "town66", "policy": {"kind": kind}})
    plain, owner = save_checkpoint(model, "plain"), getattr(model.policy, "net", model.policy)
    part = "body" if kind == "mine" else "action_net"
    setattr(owner, part, torch.compile(getattr(owner, part), backend="eager"))
    assert stored(save_checkpoint(model, "compiled")) == stored(plain)


def test_a_model_that_could_not_be_loaded_again_is_not_saved():
    model = new_model({"game": "town66", "policy": {"kind": "mlp"}})
    model.policy.action_net = nn.Sequential(model.policy.action_net)
    with pytest.raises(ValueError, match="could not be loaded again"):
        save_checkpoint(model, "saved")
    assert not Path("saved").exists()


def test_a_module_from_a_users_own_loop_is_saved_and_plays_as_it_did():
    register_policy("mine", Wide)
    games = town_envs.batch("town66", num_players=3, history=2)
    module = Wide(games, width=5)
    folder = save_checkpoint(module, "saved", game="town66", steps=9, num_players=3, history=2)
    assert module.training and find_checkpoint(folder).description.steps == 9

    @torch.no_grad()
    def player(observations, action_masks):
        logits, _ = module(torch.from_numpy(observations), None)
        return logits.masked_fill(~torch.from_numpy(action_masks), -1e9).argmax(1).numpy()

    live = town_envs.evaluate(player, "town66", games=30, **games.options)
    assert town_envs.evaluate(folder, games=30).per_deal == live.per_deal
    nameless = copy.deepcopy(module)
    del nameless.width
    with pytest.raises(ValueError, match=r"kwargs \{\}"):
        save_checkpoint(nameless, "again", game=games)
    again = save_checkpoint(nameless, "again", game=games, kwargs={"width": 5})
    assert stored(again) == stored(folder)
    with pytest.raises(ValueError, match="pass game="):
        save_checkpoint(module, "nowhere")
