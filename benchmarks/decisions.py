"""Time an agent's decisions, singly and in a batch: `python -m benchmarks.decisions [NAME]`.

The program uses only public names, so the same file can also time an earlier release.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import gymnasium

import town_envs
from town_training import load_agent

GAMES = {"town66": "Town66", "town66_solo": "Town66Solo", "town_builders": "TownBuilders"}
BATCH, STEPS = 1024, 60


def timed(decide: Callable[[Any], Any], env: Any, spent: list[float]) -> Any:
    started = time.perf_counter()
    actions = decide(env)
    spent.append(time.perf_counter() - started)
    return actions


def microseconds(name: str, game: str) -> tuple[float, float]:
    agent, alone, batched = load_agent(name, game), list[float](), list[float]()
    env = gymnasium.make(f"town_envs:{GAMES[game]}-v0")
    for seed in range(STEPS):
        env.reset(seed=seed)
        while not env.step(timed(agent.act, env, alone))[2]:
            pass
    games = town_envs.batch(game, BATCH, seed=0)
    games.reset()
    for _ in range(STEPS):
        games.step(timed(agent.act_batch, games, batched))
    # The first call of each kind is left out, because it includes compilation.
    return 1e6 * sum(alone[1:]) / len(alone[1:]), 1e6 * sum(batched[1:]) / (STEPS - 1) / BATCH


if __name__ == "__main__":
    print(f"| game | µs a move, alone | in a batch of {BATCH:,} |\n|---|---|---|")
    for each in GAMES:
        times = microseconds(sys.argv[1] if sys.argv[1:] else "ppo-v0", each)
        print("| `{}` | {:.1f} | {:.1f} |".format(each, *times), flush=True)
