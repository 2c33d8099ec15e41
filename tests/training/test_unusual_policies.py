"""Whatever plain `MaskablePPO` can train also saves, loads and resumes."""

import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
from stable_baselines3.common.torch_layers import FlattenExtractor

import town_envs
from tests.support.short_runs import TINY, short_run, stored
from town_envs.agents import plugins
from town_envs.network.finding import find_checkpoint
from town_training import load_model, make_vec_env, new_model, register_policy, save_checkpoint
from town_training.policies import kinds

pytestmark = pytest.mark.filterwarnings("ignore:Lazy modules")


@pytest.fixture(autouse=True)
def nothing_stays_registered(monkeypatch):
    monkeypatch.setattr(kinds, "_classes", kinds._classes.copy())
    yield
    plugins.OWN_KINDS.clear()


def registered(**own):
    class Own(MaskableActorCriticPolicy):
        def __init__(self, *arguments, **settings):
            super().__init__(*arguments, net_arch=[4], **own, **settings)

    register_policy("own", Own)
    return Own


class OddBuffers(FlattenExtractor):
    def __init__(self, space):
        super().__init__(space)
        self.register_buffer("causal", torch.full((3, 3), -torch.inf).triu(1))
        self.register_buffer("half_size", torch.rand(3).bfloat16())
        self.register_buffer("rotary", torch.polar(torch.ones(3), torch.rand(3)))
        self.register_buffer("graph", torch.eye(3).to_sparse())
        self.mask = torch.nn.Parameter(torch.tensor([-torch.inf]), requires_grad=False)
        self.updates = 0

    def forward(self, observations):
        self.updates += self.training
        return super().forward(observations) * (1 + self.updates / 100)

    def get_extra_state(self):
        return {"updates": self.updates, 3: (None, [1.5])}

    def set_extra_state(self, state):
        assert state[3] == (None, [1.5])
        self.updates = state["updates"]


class Lazy(FlattenExtractor):
    def __init__(self, space):
        super().__init__(space)
        self.flatten = torch.nn.Sequential(torch.nn.LazyBatchNorm1d(), torch.nn.Dropout(0.1))


class Warming(torch.optim.SGD):
    """It keeps state in its groups."""

    def step(self, closure=None):
        for group in self.param_groups:
            group["calls"] = group.get("calls", 0) + 1
            group["weight_decay"] = group["calls"] / 100
        return super().step(closure)


@pytest.mark.parametrize(
    ("own", "optimizer"),
    [
        ({"features_extractor_class": OddBuffers}, "adam"),
        ({"features_extractor_class": Lazy}, "adam"),
        ({"optimizer_class": RMSpropTFLike}, "RMSpropTFLike"),
        ({"optimizer_class": torch.optim.Adafactor}, "Adafactor"),
        ({"optimizer_class": Warming}, "Warming"),
    ],
)
def test_it_trains_loads_and_resumes_exactly(tmp_path, own, optimizer):
    registered(**own)
    settings = "town66", "policy={kind: own}", "anneal=false"
    unbroken = short_run(tmp_path / "unbroken", *settings)
    broken = short_run(tmp_path / "broken", *settings, "total_timesteps=128")
    assert stored(short_run(broken, *settings, resume=True)) == stored(unbroken)
    assert find_checkpoint(broken).description.optimizer == optimizer
    assert stored(save_checkpoint(load_model(broken), tmp_path / "again")) == stored(unbroken)
    assert town_envs.evaluate(broken, games=2).games == 2


def test_what_cannot_be_stored_is_refused_before_any_work(tmp_path):
    class Unstorable(OddBuffers):
        def get_extra_state(self):
            return object()

    registered(features_extractor_class=Unstorable)
    with pytest.raises(ValueError, match="_extra_state has a object"):
        short_run(tmp_path / "run", "town66", "policy={kind: own}")
    registered(optimizer_class=RMSpropTFLike)
    with pytest.raises(ValueError, match="soap"):
        short_run(tmp_path / "run", "town66", "policy={kind: own}", "optimizer=soap")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("is_own", [False, True])
def test_a_model_keeps_its_optimizer_and_activation_through_a_checkpoint(tmp_path, is_own):
    settings = {"optimizer_class": RMSpropTFLike, "optimizer_kwargs": {"alpha": 0.9}}
    settings["activation_fn"] = torch.nn.GELU if is_own else torch.nn.ReLU
    policy = registered() if is_own else "MlpPolicy"
    model = MaskablePPO(policy, make_vec_env("town66", 2), policy_kwargs=settings, n_steps=32)
    loaded = load_model(save_checkpoint(model, tmp_path / "saved")).policy
    assert (type(loaded.optimizer), loaded.optimizer.defaults["alpha"]) == (RMSpropTFLike, 0.9)
    assert loaded.activation_fn is settings["activation_fn"]


def test_a_loaded_model_has_the_optimizer_of_its_run(tmp_path):
    run = short_run(tmp_path, "town66", "optimizer=soap", "total_timesteps=64")
    assert type(load_model(run).policy.optimizer).__name__ == "Soap"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("policy.kwargs.net_arch=[32, {pi: [8]}]", r"unless it is \{pi"),
        ("policy.net_arch=[32, {pi: [8]}]", "different layers, write in policy.kwargs"),
        ("policy.kwargs.net_arch={pi: [8], qf: [8]}", "unknown key 'qf'"),
        ("policy.kwargs.optimizer_kwargs={epsilon: 1}", "epsilon"),
        ("ppo.learning_rate=lin_3e-4", "write 3e-4 without lin_. The key anneal"),
    ],
)
def test_settings_from_other_libraries_are_explained(tmp_path, override, message):
    with pytest.raises(ValueError, match=message):
        short_run(tmp_path / "run", "town66", "policy.kind=mlp", override)


def test_an_mlp_takes_ortho_init():
    policy = {"kind": "mlp", "kwargs": {"ortho_init": False}}
    assert new_model(TINY | {"game": "town66", "policy": policy}).policy.ortho_init is False
