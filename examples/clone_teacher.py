"""Train a network to imitate `greedy` from a data set of its moves, then improve it with PPO."""

import tempfile
from pathlib import Path

import numpy as np
import torch

import town_envs
import town_training

GAME = "town66_solo"
CONFIG = {"game": GAME, "policy": {"net_arch": [32, 32], "features": 1}}

data = town_envs.collect("greedy", GAME, games=300, quiet=True)
observations, masks, actions = (
    torch.as_tensor(data[key]) for key in ("observation", "action_mask", "action")
)

model = town_training.new_model(CONFIG)
for batch in np.random.default_rng(0).integers(len(actions), size=(150, 128)):
    _, log_probs, _ = model.policy.evaluate_actions(
        observations[batch], actions[batch], masks[batch]
    )
    model.policy.optimizer.zero_grad()
    (-log_probs.mean()).backward()
    model.policy.optimizer.step()

with tempfile.TemporaryDirectory() as folder:
    clone = town_training.save_checkpoint(model, Path(folder, "clone"))
    tuning = {"game": GAME, "start_from": str(clone), "total_timesteps": 300_000, "num_envs": 64}
    run = town_training.train(tuning, Path(folder, "run"), quiet=True)
    for label, agent in ("teacher", "greedy"), ("clone", clone), ("improved", run):
        print(f"{label}: {town_envs.evaluate(agent, GAME, seed=1, quiet=True).mean:.2f}")
