"""Playthroughs that pin each released environment's deals, action numbers and observations.

If one changes, results and checkpoints made with that id no longer mean the same. Leave the
released version as it is and publish the change under a new one, such as `-v1`. Then add the new
id to `PLANS` and run `python -m tests.golden.playthroughs`, which stores only what is missing.
"""

import hashlib
import json
import zlib
from pathlib import Path

import gymnasium
import numpy as np

import town_envs

STORE = Path(__file__).with_name("playthroughs.jsonl")
RAGGED = {"row_slots": [1, 3, 4], "row_vp": [1, 3, 6], "colours": 4, "start_cubes": 4}
PLANS = [
    ("pettingzoo", "town66-v0", 0, {}),
    ("pettingzoo", "town66-v0", 1, {"num_players": 3, "max_exchanges": 1, "reward": "win"}),
    ("pettingzoo", "town66-v0", 2**64 - 1, {"num_players": 4, "draw_after_last_tile": False}),
    ("pettingzoo", "town_builders-v0", 0, {}),
    ("pettingzoo", "town_builders-v0", 1, {"num_players": 4, "colour_bonus": "max_only"}),
    ("pettingzoo", "town_builders-v0", 2, {"num_players": 5, **RAGGED}),
    ("gymnasium", "Town66Solo-v0", 0, {}),
    ("gymnasium", "Town66Solo-v0", 1, {"flips": 0}),
    ("gymnasium", "Town66Solo-v0", 2, {"flips": 6}),
    ("gymnasium", "Town66-v0", 3, {"num_players": 3}),
    ("gymnasium", "TownBuilders-v0", 3, {}),
    ("batch", "town66-v0", 4, {}),
    ("batch", "town66_solo-v0", 4, {}),
    ("batch", "town_builders-v0", 4, {}),
]


def digest(*arrays):
    values = b"".join(np.asarray(array, "<f4").tobytes() for array in arrays)
    return hashlib.sha256(values).hexdigest()[:6]


def play_single(env, seed, advance):
    """A line for each move, of its action, its name, and a digest of all that followed it."""
    env.reset(seed=seed)
    lines = [f"deal {digest(env.state(), env.observation(), env.action_masks())}"]
    while moves := env.legal_moves():
        action = list(moves)[zlib.crc32(lines[-1].encode()) % len(moves)]
        lines.append(f"{action} {moves[action]} {digest(*advance(env, action), env.state())}")
    env.reset()
    return [*lines, f"next deal {digest(env.state())}"]


def advance_pettingzoo(env, action):
    env.step(action)
    seen = [part for agent in env.agents for part in env.observe(agent).values()]
    return *seen, list(env.rewards.values())


def advance_gymnasium(env, action):
    observation, reward, terminated, _, info = env.step(action)
    return observation, reward, terminated, info["action_mask"]


def play(interface, name, seed, options):
    if interface == "pettingzoo":
        return play_single(town_envs.AECGame(name, **options), seed, advance_pettingzoo)
    if interface == "gymnasium":
        return play_single(gymnasium.make(name, **options).unwrapped, seed, advance_gymnasium)
    games = town_envs.batch(name, 5, seed=seed, **options)
    lines = [digest(*games.reset()[:5])]
    for _ in range(5):
        steps = [games.step(games.sample_actions())[:5] for _ in range(40)]
        lines.append(digest(*(field for step in steps for field in step)))
    return lines


def stored():
    entries = map(json.loads, STORE.read_text().splitlines())
    return {json.dumps(entry["plan"]): entry["lines"] for entry in entries}


def store_missing():
    STORE.touch()
    known = stored()
    for plan in PLANS:
        if json.dumps(plan) not in known:
            with STORE.open("a") as file:
                print(json.dumps({"plan": plan, "lines": play(*plan)}), file=file)
        elif known[json.dumps(plan)] != play(*plan):
            raise SystemExit(f"{plan} has changed.\n\n{__doc__}")


if __name__ == "__main__":
    store_missing()
