"""A registered algorithm: its settings, what its run gives it, and what a faulty one is told."""

import collections
import dataclasses
import json
import random
import shutil
from pathlib import Path
from typing import Literal

import numpy as np
import pytest
import torch

import town_envs
from tests.support.commands import town, town_process
from tests.support.paths import ROOT
from tests.support.registering import clean_slate, example  # noqa: F401
from tests.support.short_runs import stored
from tests.training.test_modules import Linear
from town_envs.network.finding import find_checkpoint
from town_training import Algorithm, load_model, register_algorithm, register_policy, train
from town_training.configs import algorithms
from town_training.configs.reading import read_config
from town_training.logs import read_progress
from town_training.policies.state_dicts import as_arrays, as_state

CONFIG = {
    "game": "town66",
    "algorithm": "mine",
    "num_envs": 8,
    "total_timesteps": 300,
    "checkpoint_every": 1,
    "policy": {"kind": "mlp", "net_arch": [4]},
    "evaluation": {"games": 2},
}


class Wandering(Algorithm):
    """It draws from all three global generators, and its weights follow all that it sees."""

    @dataclasses.dataclass
    class Settings:
        steps: int = 40
        rate: float = 0.1
        widths: tuple[int, ...] = (1,)
        limit: float = None
        doubled: bool = False
        horizon: Literal[1, 3] = 1

        def __post_init__(self):
            if self.rate > 10:
                raise ValueError("rate is too high")

    def __init__(self, run, settings):
        self.run, self.settings, self.network = run, settings, run.new_network()
        self.counts = {3: [np.zeros(2)]}

    def act(self, observations, action_masks):
        logits, _ = self.network(observations, action_masks)
        return (logits + 9 * torch.rand_like(logits)).masked_fill(~action_masks, -1e9).argmax(1)

    def update(self):
        batch = self.run.collect(self.act, self.settings.steps)
        self.counts[3][0] += batch.observations.mean().item(), random.random() + np.random.random()
        with torch.no_grad():
            for weights in self.network.parameters():
                weights += self.settings.rate * self.counts[3][0].sum() * torch.randn_like(weights)
        return {"reward": batch.rewards.mean(), "progress": self.run.progress}

    def state_dict(self):
        return {"network": self.network.state_dict(), "counts": self.counts, "best": -np.inf}

    def load_state_dict(self, state):
        self.network.load_state_dict(state["network"])
        self.counts = state["counts"]


def run(algorithm=Wandering, out="run", resume=False, **changes):
    register_algorithm("mine", algorithm)
    return train(CONFIG | changes, out, resume=resume, quiet=True)


def variant(**members):
    return type("Variant", (Wandering,), members)


def collected(*, act=None, opponents=None, **changes):
    batches = []

    def update(self):
        batches.append(self.run.collect(act or self.act, 300, opponents))

    run(variant(update=update), **changes)
    return batches[0]


@pytest.mark.parametrize("policy", [CONFIG["policy"], {"net_arch": [4]}, {"kind": "linear"}])
def test_it_gets_a_run_folder_and_resumes_exactly_with_its_league(policy):
    register_policy("linear", Linear)
    settings = {"policy": policy, "self_play": {"snapshot_every": 1}}
    whole = run(out="whole", **settings)
    run(total_timesteps=60, **settings)
    resumed = run(resume=True, **settings)
    assert stored(resumed) == stored(whole) and stored(resumed, "resume") == stored(whole, "resume")
    rows, described = read_progress(resumed), find_checkpoint(resumed).description
    assert len(rows) > 2 and rows[-1]["train/progress"] == 1
    assert {"train/reward", "eval/greedy_2_players", "rollout/ep_rew_mean"} <= rows[-1].keys()
    assert described.algorithm == "mine" and described.algorithm_settings["steps"] == 40
    assert described.trained_with == ["self", "past", "greedy-v0"]
    assert stored(train(whole / "config.yaml", "again", quiet=True)) == stored(whole)


def test_its_run_plays_searches_and_is_compared_where_the_algorithm_is_not_known():
    Path("mine.yaml").write_text(json.dumps(CONFIG | {"total_timesteps": 80}))
    register_algorithm("mine", Wandering)
    grid = "train mine.yaml --seeds 0,1 --vary mine.rate=[0.1,1e-2] --out grid"
    assert town(grid).status == 0
    algorithms._registered.clear()
    one = "grid/mine.rate=0.01/seed_1"
    assert find_checkpoint(one).description.algorithm_settings["rate"] == 0.01
    for command in "compare grid --games 2 --plot a.png", f"eval expert:2@{one} --games 2":
        assert town(command).status == 0
    assert load_model(one).num_timesteps >= 80
    status, _, complaint = town(f"{grid} --resume")
    assert status == 2 and "register_algorithm" in complaint and "unknown key" not in complaint


@pytest.mark.slow
def test_it_travels_to_workers_and_is_exported_and_benchmarked():
    for name in "dqn.py", "dqn.yaml":
        shutil.copy(ROOT / "examples" / "algorithms" / name, name)
    brief = "--set total_timesteps=100 --set dqn.buffer_size=1e3 --set evaluation.games=2"
    done = town_process(f"train dqn.yaml --import dqn --seeds 0,1 --workers 2 --out dqn {brief}")
    assert done.status == 0, done.err
    assert town("export dqn/seed_0 dqn.onnx").status == 0
    assert town("benchmark dqn/seed_0 --deals 5 --entry entry.json").status == 0
    assert town("verify entry.json --agent dqn/seed_0 --deals 20 --seed 0").status == 0


def test_its_settings_are_read_like_any_others():
    register_algorithm("mine", Wandering)
    typed = ["mine={steps: 1e3, rate: '3e-4', widths: [1_000, '2'], doubled: yes}"]
    settings = read_config(CONFIG, typed)[0].section.for_algorithm()
    assert settings == Wandering.Settings(1000, 0.0003, (1000, 2), None, True)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("mine.stpes=1", "did you mean 'steps'"),
        ("mine.steps=1.5", "mine.steps must be a whole number"),
        ("mine.steps=true", "mine.steps must be a whole number"),
        ("mine.rate=11", "rate is too high"),
        ("rate=1", "belongs under 'mine'"),
        ("ppo.gamma=0.5", "reads the section mine, not ppo"),
        ("optimizer=soap", "makes its own optimizer"),
        ("policy.kwargs.optimizer_class=torch.optim.SGD", "makes its own optimizer"),
        ("mine.horizon=2", "mine.horizon must be 1 or 3, not 2"),
        ("policy.symmetries=true", "is for algorithm: ppo"),
        ("algorithm=mien", "did you mean 'mine'"),
        ("format_version=3", "newer town-envs"),
    ],
)
def test_a_mistake_in_its_config_is_named(override, message):
    register_algorithm("mine", Wandering)
    with pytest.raises(ValueError, match=message):
        read_config(CONFIG, [override])


def test_a_resumed_run_keeps_a_default_that_has_since_changed_and_refuses_a_new_value():
    run(total_timesteps=1)
    edited = variant(
        Settings=dataclasses.make_dataclass(
            "Settings", [("rate", float, 5.0)], bases=(Wandering.Settings,)
        )
    )
    with pytest.raises(ValueError, match=r"mine\.rate was 0\.1, and is now 5\.0"):
        run(edited, resume=True, mine={"rate": 5})
    assert find_checkpoint(run(edited, resume=True)).description.algorithm_settings["rate"] == 0.1


def test_a_grid_that_grows_gives_each_kind_of_policy_its_own_defaults():
    Path("a.yaml").write_text(json.dumps(CONFIG | {"algorithm": "ppo", "total_timesteps": 1}))
    for kinds in "[mlp]", "[mlp,moves]":
        assert town(f"train a.yaml --vary policy.kind={kinds} --out grid --resume").status == 0
    described = find_checkpoint("grid/policy.kind=moves/seed_0").description
    assert (described.algorithm_settings["gae_lambda"], described.policy.features) == (0.85, 1)


@pytest.mark.parametrize("game", ["town66", "town66_solo"])
def test_transitions_follow_each_seat_to_its_reward(game):
    shown = collections.defaultdict(list)

    def act(observations, action_masks, context):
        assert not torch.is_grad_enabled()
        actions = torch.rand(action_masks.shape).where(action_masks, -1).argmax(1)
        for row, owner in enumerate(zip(context.game, context.seat, strict=True)):
            assert context.first[row] == (owner not in shown)
            shown[owner].append(
                (observations[row].clone(), action_masks[row].clone(), actions[row])
            )
        observations -= 1  # That must not reach the transitions.
        return actions

    tables = {"self_play": {"player_counts": [2, 3], "opponents": {"self": 1}}}
    batch = collected(act=act, game=game, **(tables if game == "town66" else {}))
    assert len(batch.actions) == sum(map(len, shown.values())) >= 300
    floats = {"observations", "rewards", "next_observations"}
    for name, column in batch._asdict().items():
        is_flag = "masks" in name or name == "terminated"
        assert column.dtype == (
            torch.float32 if name in floats else torch.bool if is_flag else torch.int64
        )
    returns = collections.defaultdict(list)
    for (number, seat), decisions in shown.items():
        own = (batch.games == number) & (batch.seats == seat)
        seen, masks, actions = map(torch.stack, zip(*decisions, strict=True))
        assert batch.actions[own].equal(actions)
        for name, expected in ("observations", seen), ("action_masks", masks):
            later = getattr(batch, f"next_{name}")[own]
            assert getattr(batch, name)[own].equal(expected)
            assert later[:-1].equal(expected[1:]) and not later[-1].any()
        assert batch.terminated[own].tolist() == [False] * (len(actions) - 1) + [True]
        returns[number].append(batch.rewards[own].sum().item())
        if game == "town66":
            assert not batch.rewards[own][:-1].any()
        else:  # A placement pays 1, and a flip pays 0. Flips are the last 36 actions.
            assert batch.rewards[own].equal((actions < masks.shape[1] - 36).float())
    if game == "town66":
        assert {tuple(sorted(each)) for each in returns.values()} == {(-1, 1), (-1, 0, 1)}


@pytest.mark.parametrize("samples", [True, False])
def test_past_samples_unless_the_logits_are_q_values(samples):
    def update(self):
        self.run.add_steps(300)
        ((past, _),) = self.run.opponents()
        results = [town_envs.evaluate(past, against=past, games=40, seed=0).per_deal]
        assert any(results[0]) == samples  # The same moves from both seats cancel out.

    folder = run(variant(update=update, samples=samples), self_play={"opponents": {"past": 1}})
    assert "games of its own" in find_checkpoint(folder).description.trained_with


def test_given_opponents_are_drawn_by_weight_and_recorded():
    calls = []

    class Noting(Linear):
        def forward(self, observations, action_masks):
            calls.append(self.training)
            return super().forward(observations, action_masks)

    network = Noting(town_envs.batch("town66"))
    batch = collected(opponents=[("self", 1), ("greedy", 1), (network, 1), ("ppo", 0)])
    seats = collections.Counter(batch.games[batch.terminated].tolist())
    assert set(seats.values()) == {1, 2} and calls and not any(calls) and network.training
    assert find_checkpoint("run").description.trained_with == ["self", "greedy-v0", "past"]


def test_new_networks_differ_and_only_the_first_ones_begin_from_start_from():
    first, made = run(out="first", total_timesteps=1), []

    def init(self, run, settings):
        Wandering.__init__(self, run, settings)
        made.extend([self.network, run.new_network()])

    def update(self):
        made.extend([self.run.new_network(), self.run.new_network()])
        self.run.add_steps(300)

    assert stored(run(variant(__init__=init, update=update), start_from=str(first))) == stored(
        first
    )
    sums = [sum(weights.sum().item() for weights in each.parameters()) for each in made]
    assert sums[0] == sums[1] and len(set(sums)) == 3


def test_a_resumed_run_still_makes_networks_from_start_from_after_that_has_gone():
    first, sums = run(out="first", total_timesteps=1), []

    def init(self, run, settings):
        Wandering.__init__(self, run, settings)
        sums.append(sum(weights.sum().item() for weights in run.new_network().parameters()))

    run(variant(__init__=init), start_from=str(first), total_timesteps=60)
    shutil.rmtree(first)
    for total in 200, 400:
        run(variant(__init__=init), start_from=str(first), total_timesteps=total, resume=True)
    assert len(sums) >= 3 and len(set(sums)) == 1


def test_numpy_scalars_and_counters_come_back_as_they_were_saved():
    state = {"rate": np.float32(0.3), "done": np.True_, "visits": collections.Counter("aab")}
    assert repr(as_state(as_arrays(state))) == repr(state)


def test_act_may_return_a_buffer_that_it_reuses():
    buffer = torch.zeros(CONFIG["num_envs"], dtype=torch.int64)

    def act(observations, action_masks):
        buffer[: len(observations)] = torch.multinomial(action_masks.float(), 1)[:, 0]
        return buffer[: len(observations)]

    batch = collected(act=act)
    assert batch.action_masks.gather(1, batch.actions[:, None]).all()


def test_a_choice_among_numbers_is_read_from_a_file():
    register_algorithm("mine", Wandering)
    assert read_config(CONFIG, ["mine.horizon=3"])[0].section.horizon == 3


def test_a_layer_called_critic_may_be_for_the_algorithm_alone():
    class WithCritic(Linear):
        def __init__(self, game):
            super().__init__(game)
            self.critic = torch.nn.Linear(game.observation_size, 1)

    register_policy("with_critic", WithCritic)
    assert any("critic" in name for name in stored(run(policy={"kind": "with_critic"})))


@pytest.mark.parametrize("game", ["town66", "town66_solo", "town_builders"])
def test_the_moves_policy_takes_the_zeros_after_a_last_decision(game):
    def update(self):
        batch = self.run.collect(self.act, 300)
        logits, values = self.network(batch.next_observations, batch.next_action_masks)
        assert logits.isfinite().all() and values.isfinite().all()

    run(variant(update=update), game=game, policy={"net_arch": [4]}, evaluation={"games": 0})


def other_network(self, run, settings):
    self.run, self.settings, self.network = run, settings, Linear(run.game)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"__init__": lambda *_: None}, "must set self.network"),
        ({"__init__": other_network}, "could not be loaded again"),
        ({"update": lambda self: {}}, "took no steps"),
        ({"update": lambda self: self.run.add_steps(1) or {"a": [1, 2]}}, "single numbers"),
        ({"update": lambda self: self.run.collect(self.act, 1, ["random"])}, "pairs"),
        ({"act": lambda self, seen, masks: masks.int().argmin(1)}, "act, playing .* is illegal"),
        ({"act": lambda self, seen, masks: masks.float()}, "expected actions of shape"),
        ({"state_dict": lambda self: {"buffer": collections.deque()}}, "buffer has a deque"),
        ({"state_dict": lambda self: {"q": collections.defaultdict(int)}}, "q has a defaultdict"),
        ({"act": lambda self, seen, masks: (masks.int().argmax(1), seen)}, "only the actions"),
        ({"state_dict": Algorithm.state_dict}, "must have the method state_dict"),
        ({"Settings": type("Settings", (), {})}, "must be a dataclass"),
        (
            {"Settings": dataclasses.make_dataclass("S", [("a", torch.Tensor)])},
            "Settings.a may hold only",
        ),
        ({"Settings": dataclasses.make_dataclass("S", [("a", float, np.inf)])}, "a is inf"),
        ({"Settings": dataclasses.make_dataclass("S", [("a", int)])}, "'mine.a' is missing"),
    ],
)
def test_a_faulty_algorithm_is_stopped_by_its_first_update(members, message):
    with pytest.raises(ValueError, match=message):
        run(variant(**members), total_timesteps=10**9, checkpoint_every=10**9)


@pytest.mark.parametrize("name", ["ppo", "search", "policy", "seed", "my.dqn", "", 3])
def test_a_name_that_a_config_could_not_use_is_refused(name):
    with pytest.raises(ValueError, match="name"):
        register_algorithm(name, Wandering)
