"""Train a recurrent (GRU) policy for TOWN66 by policy gradient, and then evaluate the policy.

This example needs the `train` extra.
"""

import sys
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import nn

import town_envs

GAMES, WIDTH = 256, 64


class Recurrent(nn.Module):
    def __init__(self, inputs: int, actions: int) -> None:
        super().__init__()
        self.encode = nn.Sequential(nn.Linear(inputs, WIDTH), nn.ReLU())
        self.remember = nn.GRUCell(WIDTH, WIDTH)
        self.decide = nn.Linear(WIDTH, actions)

    def forward(
        self, observations: np.ndarray, masks: np.ndarray, memory: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        memory = self.remember(self.encode(torch.from_numpy(observations)), memory)
        return self.decide(memory).masked_fill(torch.from_numpy(masks == 0), -1e9), memory


def train(network: Recurrent, envs: gymnasium.vector.VectorEnv, rounds: int) -> None:
    """Train by REINFORCE. Each round plays one game in every environment, and takes one step."""
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-2)
    for seed in range(rounds):
        observations, infos = envs.reset(seed=seed)
        memory, log_prob = torch.zeros(GAMES, WIDTH), torch.zeros(GAMES)
        playing, results = np.ones(GAMES, bool), np.zeros(GAMES, np.float32)
        while playing.any():
            logits, memory = network(observations, infos["action_mask"], memory)
            moves = torch.distributions.Categorical(logits=logits)
            actions = moves.sample()
            log_prob += moves.log_prob(actions) * torch.tensor(playing)
            observations, rewards, terminated, _, infos = envs.step(actions.numpy())
            results += rewards * playing
            playing &= ~terminated
        optimiser.zero_grad()
        (-log_prob * torch.from_numpy(results - results.mean())).mean().backward()
        optimiser.step()


class RecurrentAgent:
    """An agent that keeps a hidden state for each game and seat, which `context` identifies."""

    def __init__(self, network: Recurrent) -> None:
        self.network = network
        self.memories: dict[tuple[int, int], torch.Tensor] = {}

    @torch.no_grad()
    def __call__(self, observations: np.ndarray, masks: np.ndarray, context: Any) -> np.ndarray:
        owners = list(zip(context.game.tolist(), context.seat.tolist(), strict=True))
        before = [
            torch.zeros(WIDTH) if first else self.memories[owner]
            for owner, first in zip(owners, context.first, strict=True)
        ]
        logits, after = self.network(observations, masks, torch.stack(before))
        self.memories.update(zip(owners, after, strict=True))
        return logits.argmax(dim=1).numpy()


def win_rate(network: Recurrent) -> float:
    return town_envs.evaluate(
        RecurrentAgent(network), "town66", against="random", games=1000
    ).win_rate


torch.manual_seed(0)
envs = gymnasium.make_vec("town_envs:Town66-v0", GAMES, opponent="random")
network = Recurrent(envs.single_observation_space.shape[0], int(envs.single_action_space.n))
print(f"wins before: {win_rate(network):.2f}")
train(network, envs, rounds=int(sys.argv[1]) if len(sys.argv) > 1 else 50)
print(f"wins after: {win_rate(network):.2f}")
