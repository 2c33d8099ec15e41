"""Train sb3-contrib's MaskablePPO on TOWN66 solo, without a wrapper. Needs the `train` extra."""

import sys

import gymnasium
from sb3_contrib import MaskablePPO

import town_envs

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000
model = MaskablePPO("MlpPolicy", gymnasium.make("town_envs:Town66Solo-v0"), seed=0).learn(steps)
result = town_envs.benchmark(
    lambda seen, masks: model.predict(seen, action_masks=masks, deterministic=True)[0], deals=1000
)
print(f"mean tiles: {result.mean:.1f}")
