"""Tianshou: train masked DQN in one seat of each game. An illegal move would raise an error."""

from functools import partial
from typing import Any

import gymnasium
import numpy as np
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.common import Net

STEPS, ENVS = 2000, 4


class WithMask(gymnasium.ObservationWrapper):
    """Puts observations in a dict with the keys `obs` and `mask`, as Tianshou's DQN expects."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        mask = gymnasium.spaces.Box(0, 1, (env.action_space.n,), np.bool_)
        self.observation_space = gymnasium.spaces.Dict(obs=env.observation_space, mask=mask)

    def observation(self, observation: np.ndarray) -> dict[str, Any]:
        return {"obs": observation, "mask": self.unwrapped.action_masks()}


def make_env(name: str) -> gymnasium.Env:
    return WithMask(gymnasium.make(f"town_envs:{name}", on_illegal="raise"))


def train(name: str) -> None:
    env = make_env(name)
    network = Net(
        state_shape=env.observation_space["obs"].shape,
        action_shape=env.action_space.n,
        hidden_sizes=[64],
    )
    untrained = torch.nn.utils.parameters_to_vector(network.parameters()).detach()
    policy = DiscreteQLearningPolicy(model=network, action_space=env.action_space, eps_training=0.2)
    algorithm = DQN(policy=policy, optim=AdamOptimizerFactory(lr=1e-3), target_update_freq=50)

    envs = DummyVectorEnv([partial(make_env, name)] * ENVS)
    envs.seed(0)
    buffer = VectorReplayBuffer(STEPS, ENVS)
    collector = Collector(algorithm, envs, buffer, exploration_noise=True)
    algorithm.run_training(
        OffPolicyTrainerParams(
            training_collector=collector,
            max_epochs=1,
            epoch_num_steps=STEPS,
            collection_step_num_env_steps=100,
            update_step_num_gradient_steps_per_sample=0.1,
            verbose=False,
            show_progress=False,
        )
    )

    moves = buffer[buffer.sample_indices(0)]
    assert len(moves) == STEPS and moves.obs.mask[np.arange(STEPS), moves.act].all()
    assert moves.terminated.sum() >= 10 and moves.rew.any()
    trained = torch.nn.utils.parameters_to_vector(network.parameters())
    assert trained.isfinite().all() and not trained.equal(untrained)
    print(f"{name}: trained on {STEPS} legal moves, in {moves.terminated.sum()} finished games")


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    np.random.seed(0)
    for name in "Town66Solo-v0", "Town66-v0", "TownBuilders-v0":
        train(name)
