"""The SOAP optimiser, alone and in each kind of run."""

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO

from tests.support.costs import slow_if
from tests.support.short_runs import TINY, learner_for, short_run, stored
from town_envs.network.finding import find_checkpoint
from town_training import new_model, save_checkpoint
from town_training.policies.soap import Soap
from town_training.policies.state_dicts import optimizer_arrays, restore_optimizer

SOAP = "optimizer=soap"


def apply_step(optimiser, loss, steps):
    for _ in range(steps):
        optimiser.zero_grad()
        last = optimiser.step(lambda: (value := loss(), value.backward())[0])
    return last.item()


def test_it_fits_correlated_features_far_sooner_than_adam():
    chance = torch.Generator().manual_seed(0)
    common, own = torch.randn(256, 1, generator=chance), torch.randn(256, 12, generator=chance)
    features = 10 * common + 0.1 * own
    targets = features @ torch.randn(12, 6, generator=chance)

    def error_of(kind):
        weights = torch.zeros(12, 6, requires_grad=True)
        optimiser = kind([weights], lr=0.03)
        return apply_step(optimiser, lambda: (features @ weights - targets).square().mean(), 300)

    assert error_of(Soap) < error_of(torch.optim.Adam) / 10


@pytest.mark.parametrize("shape", [(), (1,), (1025,), (1, 5, 205)])
def test_where_there_is_no_basis_to_turn_it_is_adamw(shape):
    ours, theirs = (torch.ones(shape, requires_grad=True) for _ in range(2))
    target = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    adamw = torch.optim.AdamW([theirs], 0.01, betas=(0.9, 0.99), eps=1e-7, weight_decay=0.01)
    apply_step(Soap([ours], 0.01), lambda: (ours - target).square().sum(), 45)
    apply_step(adamw, lambda: (theirs - target).square().sum(), 45)
    np.testing.assert_allclose(ours.detach(), theirs.detach(), atol=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        ["policy.kind=moves"],
        ["policy.kind=mlp", "threads=1"],
        slow_if(
            True,
            ["algorithm=search", "search={games: 2, simulations: 4, gate_games: 8}", "ppo={}"],
        ),
    ],
)
def test_a_resumed_run_gives_the_unbroken_runs_state(tmp_path, settings):
    unbroken = learner_for("town66", SOAP, *settings)
    unbroken.update()
    unbroken.save(tmp_path / "first", None)
    resumed = learner_for("town66", SOAP, *settings, resumed=find_checkpoint(tmp_path / "first"))
    for name, learner in ("unbroken", unbroken), ("resumed", resumed):
        learner.update()
        learner.save(tmp_path / name, None)
    for part in "weights", "resume":
        assert stored(tmp_path / "resumed", part) == stored(tmp_path / "unbroken", part)
    assert "optimiser/0/rows_basis" in stored(tmp_path / "resumed", "resume")


def test_compiled_self_play_gives_it_the_clipped_gradient_that_adam_gets():
    one_step = "num_envs=40", "ppo.batch_size=320", "ppo.max_grad_norm=0.01"
    soap, adam = learner_for("town66", SOAP, *one_step), learner_for("town66", *one_step)
    before = soap.weights()
    for learner in soap, adam:
        learner.update()
    ours, theirs = (one.algorithm.optimizer.state_dict()["state"] for one in (soap, adam))
    for index, state in theirs.items():
        np.testing.assert_allclose(ours[index]["mean"].ravel(), state["exp_avg"].ravel(), atol=1e-8)
    assert not any(np.array_equal(before[name], after) for name, after in soap.weights().items())


def test_the_weights_do_not_depend_on_the_threads(tmp_path):
    settings = SOAP, "policy.net_arch=[96]", "num_envs=64", "ppo.batch_size=512"
    runs = [short_run(tmp_path / str(n), "town66", f"threads={n}", *settings) for n in (1, 3)]
    assert stored(runs[0]) == stored(runs[1])


def test_a_new_model_keeps_it_through_a_zip_and_makes_a_checkpoint(tmp_path):
    model = new_model(TINY | {"game": "town66"}, overrides=[SOAP, "policy.kind=mlp"]).learn(64)
    model.save(tmp_path / "model.zip")
    loaded = MaskablePPO.load(tmp_path / "model.zip", model.env).learn(64)
    assert type(loaded.policy.optimizer) is Soap
    assert optimizer_arrays(loaded.policy.optimizer)["optimiser/0/step"] == 4
    assert find_checkpoint(save_checkpoint(loaded, tmp_path / "saved")).description.steps == 64


@pytest.mark.parametrize("part", ["rows_basis", "exp_avg"])
def test_a_state_that_does_not_fit_is_refused(part):
    optimiser = Soap([torch.zeros(3, 2, requires_grad=True)], 0.1)
    with pytest.raises(ValueError, match=f"optimiser/0/{part} does not fit"):
        restore_optimizer(optimiser, {f"optimiser/0/{part}": np.zeros((3, 2), np.float32)})


def test_overflowing_gradients_spoil_the_weights_and_raise_nothing():
    weights = torch.ones(3, 2, requires_grad=True)
    apply_step(Soap([weights], 0.1), lambda: (weights * torch.inf).sum(), 2)
    assert not weights.isfinite().any()


def test_a_dead_units_state_never_fades_into_denormal_numbers():
    weights = torch.ones(3, 2, requires_grad=True)
    optimiser = Soap([weights], 0.01)
    apply_step(optimiser, lambda: weights.square().sum(), 1)
    apply_step(optimiser, lambda: weights[0].square().sum(), 900)
    for array in optimizer_arrays(optimiser).values():
        assert np.abs(array[array != 0]).min() >= np.finfo(np.float32).tiny
